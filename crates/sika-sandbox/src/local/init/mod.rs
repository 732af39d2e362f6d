//! The sandbox's own processes, which are the server's executable run again.
//!
//! The first is the keeper. It stays outside, waits, and removes the cgroup afterwards, even if the
//! server was killed. Its child is the init: process 1 of the new namespaces, which builds the file
//! system, gives up every privilege and then runs commands. When it exits, the kernel kills the rest.
//!
//! Both take over before `main`, so a program needs no code for this, and both have one thread.
#![allow(unsafe_code)]

mod confine;
mod limits;
mod rootfs;
mod serve;
mod tree;

use std::io::{self, BufRead, BufReader};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::process::{Pid, WaitOptions};

use super::protocol::{self, Failure, Plan, Ready};
use limits::Cgroups;

const TRIGGER: &str = "SIKA_SANDBOX_INIT";

// SAFETY: the loader calls each pointer in this section once before `main`, with the C ABI, under
// which the function may ignore the arguments.
#[unsafe(link_section = ".init_array")]
#[used]
static BEFORE_MAIN: extern "C" fn() = take_over_if_asked;

/// The variable that turns this executable into a sandbox.
pub fn trigger() -> &'static str {
    // Whatever can start a sandbox thereby refers to the hook, so no linker leaves it out.
    std::hint::black_box(&BEFORE_MAIN);
    TRIGGER
}

extern "C" fn take_over_if_asked() {
    if std::env::var_os(TRIGGER).is_some() {
        let code = i32::from(run().is_err());
        // SAFETY: ends the process at once, without the exit handlers of a program that never began.
        unsafe { libc::_exit(code) }
    }
}

fn run() -> io::Result<()> {
    // SAFETY: nothing in this process owns a descriptor yet. Any that is open leaked from the server.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
    let control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut line = String::new();
    BufReader::new(&control).read_line(&mut line)?;
    let plan: Plan = serde_json::from_str(&line)?;

    let cgroups = Cgroups::create(&plan);
    let outcome = match confine::enter_user_namespace().and_then(|()| fork()) {
        Ok(Some(init)) => {
            // Only the init may hold the socket, or the server would not notice its death.
            drop(control);
            // SAFETY: standard input is that same socket, and is not used again.
            unsafe { libc::close(0) };
            rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(init), WaitOptions::empty()))?;
            cgroups.remove();
            return Ok(());
        }
        Ok(None) => set_up(&plan, &cgroups),
        Err(failure) => {
            cgroups.remove();
            Err(failure)
        }
    };
    let (ready, listeners): (Ready, _) = match outcome {
        Ok((description, listeners)) => (Ok(description), listeners),
        Err(failure) => (Err(failure), Vec::new()),
    };
    protocol::send(control.as_fd(), &protocol::line(&ready)?, &listeners)?;
    drop(listeners);
    if ready.is_ok() { serve::serve(&control, &plan) } else { Ok(()) }
}

fn fork() -> Result<Option<Pid>, Failure> {
    // SAFETY: this process has one thread, so the child inherits no lock that another holds.
    let pid = checked(unsafe { libc::fork() }.into()).step("start the init")?;
    Ok(Pid::from_raw(pid as i32))
}

fn set_up(plan: &Plan, cgroups: &Cgroups) -> Result<(String, Vec<OwnedFd>), Failure> {
    let limits = limits::apply(plan, cgroups)?;
    confine::enter_other_namespaces()?;
    let listen = |&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map(OwnedFd::from);
    let listeners = plan.ports.iter().map(listen).collect::<Result<_, _>>().step("listen for the proxy")?;
    rootfs::build(plan)?;
    confine::drop_privileges()?;
    Ok((format!("Linux namespaces and seccomp, no capabilities; {limits}"), listeners))
}

/// The result of a C call that returns -1 on failure.
fn checked(result: i64) -> io::Result<i64> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Says which step of the set-up failed.
trait Step<T> {
    fn step(self, what: &str) -> Result<T, Failure>;
    /// For a step that fails only where the host forbids or lacks it.
    fn privileged_step(self, what: &str) -> Result<T, Failure>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, what: &str) -> Result<T, Failure> {
        self.map_err(|error| Failure::Other(format!("cannot {what}: {}", error.into())))
    }

    fn privileged_step(self, what: &str) -> Result<T, Failure> {
        self.map_err(|error| Failure::Barred(format!("cannot {what}: {}", error.into())))
    }
}
