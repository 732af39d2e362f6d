//! Entering the namespaces, and giving up every privilege once they are furnished.

use std::collections::BTreeMap;
use std::os::fd::AsRawFd;
use std::{fs, io};

use rustix::net::{AddressFamily, SocketType};
use rustix::process::{DumpableBehavior, getegid, geteuid};
use rustix::thread::{CapabilitySet, CapabilitySets, UnshareFlags};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::{Failure, Step, checked};

/// The user and group id of commands. On the host they are the server's.
pub const ID: u32 = 1000;
pub const HOSTNAME: &str = "sandbox";

/// Calls that reshape the sandbox, reach past namespaces or expose much of the kernel.
const REFUSED: &[libc::c_long] = &[
    libc::SYS_add_key,
    libc::SYS_bpf,
    libc::SYS_chroot,
    libc::SYS_delete_module,
    libc::SYS_fanotify_init,
    libc::SYS_finit_module,
    libc::SYS_fsconfig,
    libc::SYS_fsmount,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_init_module,
    libc::SYS_kexec_load,
    libc::SYS_keyctl,
    libc::SYS_mount,
    libc::SYS_mount_setattr,
    libc::SYS_move_mount,
    libc::SYS_open_by_handle_at,
    libc::SYS_open_tree,
    libc::SYS_perf_event_open,
    libc::SYS_pivot_root,
    libc::SYS_quotactl,
    libc::SYS_request_key,
    libc::SYS_setns,
    libc::SYS_syslog,
    libc::SYS_umount2,
    libc::SYS_unshare,
    libc::SYS_userfaultfd,
];

/// Calls whose arguments a filter cannot see. Told that they do not exist, programs use older ones.
const ABSENT: &[libc::c_long] = &[libc::SYS_clone3, libc::SYS_io_uring_setup];

/// The caller's next child is process 1 of a new PID namespace.
pub fn enter_user_namespace() -> Result<(), Failure> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWPID).privileged_step("create a user namespace")?;
    fs::write("/proc/self/setgroups", "deny")
        .and_then(|()| fs::write("/proc/self/uid_map", format!("{ID} {user} 1")))
        .and_then(|()| fs::write("/proc/self/gid_map", format!("{ID} {group} 1")))
        .privileged_step("map the sandbox's user")
}

pub fn enter_other_namespaces() -> Result<(), Failure> {
    use UnshareFlags as New;
    // A new session has no terminal to read from or type into.
    rustix::process::setsid().step("leave the server's session")?;
    unshare(New::NEWNS | New::NEWNET | New::NEWIPC | New::NEWUTS | New::NEWCGROUP)
        .privileged_step("create mount and network namespaces")?;
    rustix::system::sethostname(HOSTNAME.as_bytes()).privileged_step("set the host name")?;
    raise_loopback().privileged_step("bring up the loopback interface")
}

fn unshare(flags: UnshareFlags) -> rustix::io::Result<()> {
    // SAFETY: only unsharing the descriptor table is unsound, and no caller asks for that.
    unsafe { rustix::thread::unshare_unsafe(flags) }
}

fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeroes is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) }.into()).map(drop)
}

pub fn drop_privileges() -> Result<(), Failure> {
    for bit in 0..u64::BITS {
        match rustix::thread::remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << bit)) {
            // Past the last one that this kernel has.
            Err(rustix::io::Errno::INVAL) => break,
            result => result.step("drop capabilities")?,
        }
    }
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })
        .step("drop capabilities")?;
    // Commands share the init's user, and must not trace it or borrow its sockets.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable).step("shield the init")?;
    rustix::thread::set_no_new_privs(true).step("forbid new privileges")?;
    filter_calls().map_err(io::Error::other).privileged_step("install the seccomp filter")
}

fn filter_calls() -> Result<(), seccompiler::Error> {
    let first_argument =
        |test, value: libc::c_int| SeccompCondition::new(0, SeccompCmpArgLen::Dword, test, value as u64);
    let always = |calls: &[libc::c_long]| calls.iter().map(|&call| (call, Vec::new())).collect::<Vec<_>>();

    let new_user = first_argument(SeccompCmpOp::MaskedEq(libc::CLONE_NEWUSER as u64), libc::CLONE_NEWUSER)?;
    // Other families, such as a virtual machine's vsock, can lead out of a network namespace.
    let families = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    let other_family = families.into_iter().map(|family| first_argument(SeccompCmpOp::Ne, family));
    let mut refused = always(REFUSED);
    refused.push((libc::SYS_clone, vec![SeccompRule::new(vec![new_user])?]));
    refused.push((libc::SYS_socket, vec![SeccompRule::new(other_family.collect::<Result<_, _>>()?)?]));

    install(refused, libc::EPERM)?;
    install(always(ABSENT), libc::ENOSYS)
}

fn install(calls: Vec<(libc::c_long, Vec<SeccompRule>)>, errno: libc::c_int) -> Result<(), seccompiler::Error> {
    // On x86-64 each call has a second number, for the x32 ABI.
    let aliases: &[i64] = if cfg!(target_arch = "x86_64") { &[0, 0x4000_0000] } else { &[0] };
    let rules: BTreeMap<_, _> =
        calls.iter().flat_map(|(call, rules)| aliases.iter().map(move |alias| (call | alias, rules.clone()))).collect();
    let (matched, arch) = (SeccompAction::Errno(errno as u32), std::env::consts::ARCH.try_into()?);
    seccompiler::apply_filter(&BpfProgram::try_from(SeccompFilter::new(rules, SeccompAction::Allow, matched, arch)?)?)
}
