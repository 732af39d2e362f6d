//! The init's loop: start commands, report their exits, kill those that the server gave up on, and
//! exit when the server goes.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicI32, Ordering};

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions};

use super::{Plan, checked, system};
use crate::local::protocol::{BEGUN, Request};

/// Bash reads the command from its standard input, which the command then finds empty. With the
/// text kept out of the shell's arguments, `pkill -f` in a command does not hit its own shell.
const RUN_STDIN: &str = r#"eval "$(</dev/stdin)" </dev/null"#;
/// Likewise, for a command whose own input is waiting on descriptor 3.
const RUN_STDIN_WITH_INPUT: &str = r#"exec 4<&0 <&3 3<&-; eval "$(</dev/fd/4)" 4<&-"#;

struct Job {
    /// Until it has exited.
    shell: Option<Pid>,
    /// Until the server has closed its end. From then on, output is thrown away here.
    link: Option<OwnedFd>,
    output: OwnedFd,
}

pub fn serve(control: &UnixStream, plan: &Plan) -> io::Result<()> {
    let child_exits = child_exits()?;
    let mut jobs: Vec<Job> = Vec::new();
    let mut scrap = vec![0; 64 * 1024];
    loop {
        let watched = jobs.iter().map(|job| job.link.as_ref().unwrap_or(&job.output).as_fd());
        let watched = [control.as_fd(), child_exits.as_fd()].into_iter().chain(watched);
        let ready = wait_for(watched)?;

        if ready[1] {
            rustix::io::read(&child_exits, &mut scrap).ok();
            reap(&mut jobs);
        }
        let mut job_ready = ready[2..].iter();
        jobs.retain_mut(|job| job_ready.next() != Some(&true) || job.attend(&mut scrap));
        if ready[0] {
            let Some(request) = Request::receive(control.as_fd())? else { return Ok(()) };
            jobs.extend(Job::start(request, plan));
        }
    }
}

fn wait_for<'a>(fds: impl Iterator<Item = BorrowedFd<'a>>) -> io::Result<Vec<bool>> {
    let mut polled: Vec<_> = fds.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    rustix::io::retry_on_intr(|| rustix::event::poll(&mut polled, None))?;
    Ok(polled.iter().map(|fd| !fd.revents().is_empty()).collect())
}

/// A descriptor that is readable when a child has exited.
fn child_exits() -> io::Result<UnixStream> {
    static BELL: AtomicI32 = AtomicI32::new(-1);
    extern "C" fn ring(_signal: libc::c_int) {
        // SAFETY: `write` may be called in a handler, and the descriptor is never closed.
        unsafe { libc::write(BELL.load(Ordering::Relaxed), c"".as_ptr().cast(), 1) };
    }
    let (ear, bell) = UnixStream::pair()?;
    bell.set_nonblocking(true)?;
    BELL.store(bell.into_raw_fd(), Ordering::Relaxed);
    // SAFETY: the handler does only what is allowed in one.
    unsafe {
        // Signals that the server ignores would stay ignored in every command.
        for signal in 1..32 {
            libc::signal(signal, libc::SIG_DFL);
        }
        libc::signal(libc::SIGCHLD, ring as extern "C" fn(_) as libc::sighandler_t);
    }
    block_only(&[libc::SIGPIPE]);
    Ok(ear)
}

fn block_only(signals: &[libc::c_int]) {
    // SAFETY: the set is initialised before use.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        signals.iter().for_each(|&signal| _ = libc::sigaddset(&mut set, signal));
        libc::sigprocmask(libc::SIG_SETMASK, &set, std::ptr::null_mut());
    }
}

fn reap(jobs: &mut [Job]) {
    while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
        let Some(job) = jobs.iter_mut().find(|job| job.shell == Some(pid)) else { continue };
        job.shell = None;
        if let Some(link) = &job.link {
            report(link, status.exit_status().unwrap_or(128 + status.terminating_signal().unwrap_or(0)));
        }
    }
}

/// A server that has stopped listening shows up as a closed link, so failure needs no handling here.
fn report(link: impl AsFd, word: i32) {
    rustix::io::write(link, &word.to_be_bytes()).ok();
}

impl Job {
    fn start(request: Request, plan: &Plan) -> Option<Self> {
        let Request { script, link, output_writer, output_reader, input } = request;
        let shell = spawn_shell(script, input, output_writer, &link, plan)
            .inspect_err(|error| report(&link, -error.raw_os_error().unwrap_or(libc::EIO)));
        Some(Self { shell: Some(shell.ok()?), link: Some(link), output: output_reader })
    }

    /// Handles an event on the watched descriptor. Returns false once nothing is left of the job.
    fn attend(&mut self, scrap: &mut [u8]) -> bool {
        if self.link.take().is_none() {
            return matches!(rustix::io::read(&self.output, scrap), Ok(1..) | Err(Errno::AGAIN));
        }
        if let Some(shell) = self.shell.take() {
            system::kill(shell);
        }
        true
    }
}

fn spawn_shell(
    script: OwnedFd,
    input: Option<OwnedFd>,
    output: OwnedFd,
    link: &OwnedFd,
    plan: &Plan,
) -> io::Result<Pid> {
    // An earlier command may have removed them.
    for folder in ["workspace", "uploads", "outputs"] {
        std::fs::create_dir(plan.user_data.join(folder)).ok();
    }
    let places = [plan.user_data.join("workspace"), plan.user_data.clone()];
    let mut bash = Command::new("bash");
    bash.args(["-c", if input.is_some() { RUN_STDIN_WITH_INPUT } else { RUN_STDIN }])
        .env_clear()
        .envs(&plan.environment);
    bash.stdin(script).stdout(output.try_clone()?).stderr(output);
    let link = link.as_raw_fd();
    // SAFETY: the init has one thread, so its child may run any code; `link` is open until `spawn` returns.
    unsafe {
        bash.pre_exec(move || {
            system::set_apart()?;
            // Whatever became of the workspace, a command must be able to run and mend it.
            places.iter().find(|folder| rustix::process::chdir(*folder).is_ok());
            block_only(&[]);
            // The init's own descriptors are the lowest, so this is not 3 already, and 3 is not in use here.
            if let Some(input) = &input {
                checked(libc::dup2(input.as_raw_fd(), 3).into())?;
            }
            // Sent from here, it comes before any effect of the command, and only if there is a process.
            report(BorrowedFd::borrow_raw(link), BEGUN);
            Ok(())
        });
    }
    Ok(Pid::from_child(&bash.spawn()?))
}
