//! What the keeper and the init do on macOS, where `sandbox-exec` has confined them already.
//!
//! No process can adopt orphans here. A command is a process group, and the sandbox is the init's
//! session, so a daemon that starts a session of its own is not killed, though it stays confined.

use rustix::process::{Pid, Signal};

use super::{Confined, Failure, Level, Plan, UNCONFINED};

const MAX_PROCESSES: usize = 100_000;

pub struct Keeper<'a>(&'a Plan);

impl<'a> Keeper<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self(plan)
    }

    pub fn prepare(&self) -> Result<(), Failure> {
        Ok(())
    }

    pub fn confine(&self) -> Confined {
        let isolation = if self.0.level == Level::Seatbelt { "sandbox-exec" } else { UNCONFINED };
        Ok((format!("{isolation}; no limit on memory or processes"), Vec::new()))
    }

    pub fn clean_up(&self, init: Option<Pid>) {
        let mut all = vec![0; MAX_PROCESSES];
        // SAFETY: the buffer has the size given.
        unsafe { libc::proc_listallpids(all.as_mut_ptr().cast(), size_of_val(&all[..]) as libc::c_int) };
        for pid in all.into_iter().filter_map(Pid::from_raw) {
            if rustix::process::getsid(Some(pid)).is_ok_and(|session| Some(session) == init) {
                rustix::process::kill_process(pid, Signal::KILL).ok();
            }
        }
        self.0.remove_scratch();
    }
}

/// # Safety
/// Nothing in the process may own a descriptor above 2.
pub unsafe fn close_descriptors() {
    // SAFETY: as the caller vouches.
    unsafe { (3..libc::getdtablesize().min(65_536)).for_each(|fd| _ = libc::close(fd)) }
}

/// Run in a new shell, so that [`kill`] finds all that it starts.
pub fn set_apart() -> rustix::io::Result<()> {
    rustix::process::setpgid(None, None)
}

pub fn kill(shell: Pid) {
    rustix::process::kill_process_group(shell, Signal::KILL).ok();
}
