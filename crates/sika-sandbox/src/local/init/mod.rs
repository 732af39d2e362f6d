//! The sandbox's own processes, which are the server's executable run again.
//!
//! The first is the keeper. It stays outside, waits, and cleans up afterwards, even if the server
//! was killed. Its child is the init, which confines itself as the plan's level says and then runs
//! commands. With namespaces it is process 1, so the kernel kills the rest when it exits; at the
//! other levels the keeper does.
//!
//! Both take over before `main`, so a program needs no code for this, and both have one thread.
#![allow(unsafe_code)]

mod serve;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "macos.rs")]
mod system;

use std::io::{self, BufRead, BufReader};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::process::{Pid, WaitOptions};

use super::protocol::{self, Failure, Level, Plan, Ready};
use system::Keeper;

const TRIGGER: &str = "SIKA_SANDBOX_INIT";
const UNCONFINED: &str = "NO ISOLATION, by allow_host_bash: commands can use the host's files and network";

/// What is in force, and the descriptors through which the server is to give the sandbox a network.
type Confined = Result<(String, Vec<OwnedFd>), Failure>;

// SAFETY: the loader calls each pointer in this section once before `main`, with the C ABI, under
// which the function may ignore the arguments.
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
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
    unsafe { system::close_descriptors() };
    let control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut line = String::new();
    BufReader::new(&control).read_line(&mut line)?;
    let plan: Plan = serde_json::from_str(&line)?;

    let keeper = Keeper::new(&plan);
    let confined = match keeper.prepare().and_then(|()| fork()) {
        Ok(Some(init)) => {
            // Only the init may hold the socket, or the server would not notice its death.
            drop(control);
            // SAFETY: standard input is that same socket, and is not used again.
            unsafe { libc::close(0) };
            outlive(init);
            keeper.clean_up(Some(init));
            return Ok(());
        }
        // A new session has no terminal to read from or type into.
        Ok(None) => rustix::process::setsid().step("leave the server's session").and_then(|_| keeper.confine()),
        Err(failure) => {
            keeper.clean_up(None);
            Err(failure)
        }
    };
    let (ready, gates): (Ready, _) = match confined {
        Ok((description, gates)) => (Ok(description), gates),
        Err(failure) => (Err(failure), Vec::new()),
    };
    protocol::send(control.as_fd(), &protocol::line(&ready)?, &gates)?;
    drop(gates);
    if ready.is_ok() { serve::serve(&control, &plan) } else { Ok(()) }
}

fn fork() -> Result<Option<Pid>, Failure> {
    // SAFETY: this process has one thread, so the child inherits no lock that another holds.
    let pid = checked(unsafe { libc::fork() }.into()).step("start the init")?;
    Ok(Pid::from_raw(pid as i32))
}

/// Reaps orphans until the init has exited. One that a command has stopped is of no more use.
fn outlive(init: Pid) {
    while let Ok(Some((pid, status))) = rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::UNTRACED)) {
        match pid == init {
            true if status.stopped() => drop(rustix::process::kill_process(init, rustix::process::Signal::KILL)),
            true => break,
            false => {}
        }
    }
}

/// The result of a C call that returns -1 on failure.
fn checked(result: i64) -> io::Result<i64> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

trait Step<T> {
    /// Says which step of the set-up failed.
    fn step(self, what: &str) -> Result<T, Failure>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, what: &str) -> Result<T, Failure> {
        self.map_err(|error| Failure::Other(format!("cannot {what}: {}", error.into())))
    }
}
