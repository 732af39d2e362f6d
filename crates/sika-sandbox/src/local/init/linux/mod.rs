//! What the keeper and the init do on Linux, at each level.

mod confine;
mod filter;
mod limits;
mod paths;
mod rootfs;
mod tree;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::OwnedFd;

use rustix::process::{Pid, getpid, set_child_subreaper};

use super::{Confined, Failure, Level, Plan, Step, UNCONFINED, checked};
use limits::Cgroups;
pub use tree::kill;

pub struct Keeper<'a> {
    plan: &'a Plan,
    cgroups: Cgroups,
}

impl<'a> Keeper<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self { plan, cgroups: Cgroups::create(plan) }
    }

    /// Before the init is started.
    pub fn prepare(&self) -> Result<(), Failure> {
        match self.plan.level {
            Level::Namespaces => confine::enter_user_namespace(),
            _ => set_child_subreaper(Some(getpid())).step("adopt orphans"),
        }
    }

    /// In the init.
    pub fn confine(&self) -> Confined {
        let limits = limits::apply(self.plan, &self.cgroups)?;
        let (isolation, gates) = match self.plan.level {
            Level::Namespaces => in_namespaces(self.plan)?,
            Level::Unconfined => (UNCONFINED.into(), Vec::new()),
            _ => under_landlock(self.plan)?,
        };
        Ok((format!("{isolation}; {limits}"), gates))
    }

    pub fn clean_up(&self, _init: Option<Pid>) {
        if self.plan.level != Level::Namespaces {
            tree::kill_descendants(getpid());
            while rustix::process::wait(rustix::process::WaitOptions::empty()).is_ok() {}
        }
        self.cgroups.remove();
        self.plan.remove_scratch();
    }
}

fn in_namespaces(plan: &Plan) -> Confined {
    confine::enter_other_namespaces()?;
    let listen = |&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map(OwnedFd::from);
    let listeners = plan.ports.iter().map(listen).collect::<Result<_, _>>().step("listen for the proxy")?;
    rootfs::build(plan)?;
    confine::drop_privileges()?;
    Ok(("Linux namespaces and seccomp, no capabilities".into(), listeners))
}

fn under_landlock(plan: &Plan) -> Confined {
    let gaps = paths::restrict(plan).privileged_step("use Landlock, which needs Linux 5.14 or later with it on")?;
    confine::drop_privileges()?;
    let gate = filter::cut_off_network().privileged_step("install the seccomp filter")?;
    let network = if gate.is_none() { ", no network at all (another program filters this one's calls)" } else { "" };
    Ok((format!("Landlock and seccomp, no capabilities, no mounts or servers{gaps}{network}"), Vec::from_iter(gate)))
}

/// # Safety
/// Nothing in the process may own a descriptor above 2.
pub unsafe fn close_descriptors() {
    // SAFETY: as the caller vouches.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
}

/// Run in a new shell, so that [`kill`] finds all that it starts.
pub fn set_apart() -> rustix::io::Result<()> {
    rustix::process::setsid()?;
    // Orphans stay beneath the shell while it lives, so that none escapes being killed.
    set_child_subreaper(Some(getpid()))
}

trait PrivilegedStep<T> {
    /// For a step that fails only where the host forbids or lacks it.
    fn privileged_step(self, what: &str) -> Result<T, Failure>;
}

impl<T, E: Into<io::Error>> PrivilegedStep<T> for Result<T, E> {
    fn privileged_step(self, what: &str) -> Result<T, Failure> {
        self.map_err(|error| Failure::Barred(format!("cannot {what}: {}", error.into())))
    }
}
