//! The seccomp filters.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::checked;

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

/// Calls that a sandbox without namespaces would aim at the host's own ports, queues and memory.
const SHARED_WITH_HOST: &[libc::c_long] = &[
    libc::SYS_listen,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
    libc::SYS_msgctl,
    libc::SYS_msgget,
    libc::SYS_msgrcv,
    libc::SYS_msgsnd,
    libc::SYS_semctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_shmget,
];

/// The calls that open a file, and where they take its flags.
#[cfg(target_arch = "x86_64")]
const OPENS: &[(libc::c_long, u8)] = &[(libc::SYS_open, 1), (libc::SYS_openat, 2)];
#[cfg(not(target_arch = "x86_64"))]
const OPENS: &[(libc::c_long, u8)] = &[(libc::SYS_openat, 2)];

type Calls = Vec<(libc::c_long, Vec<SeccompRule>)>;

/// For every sandbox.
pub fn refuse_dangerous_calls() -> io::Result<()> {
    // Other families, such as a virtual machine's vsock, can lead out of a network namespace.
    let families = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    let mut refused = always(REFUSED);
    refused.push((libc::SYS_clone, vec![has_flag(0, libc::CLONE_NEWUSER)?]));
    refused.push((libc::SYS_socket, vec![rule(families.map(|family| (0, SeccompCmpOp::Ne, family)))?]));
    fail(refused, libc::EPERM)?;
    fail(always(ABSENT), libc::ENOSYS)
}

/// Leaves the process no socket that can be pointed anywhere. Its `socket` calls are reported on
/// the descriptor that is returned, or refused if the host allows no such descriptor.
pub fn cut_off_network() -> io::Result<Option<OwnedFd>> {
    let mut refused = always(SHARED_WITH_HOST);
    // A pair for datagrams can send to any name, and a fast open connects without `connect`.
    let of_kind = |kind| rule([(1, SeccompCmpOp::MaskedEq(0xf), kind)]);
    let pairs =
        vec![rule([(0, SeccompCmpOp::Ne, libc::AF_UNIX)])?, of_kind(libc::SOCK_DGRAM)?, of_kind(libc::SOCK_RAW)?];
    refused.push((libc::SYS_socketpair, pairs));
    for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
        refused.push((call, vec![has_flag(flags, libc::MSG_FASTOPEN)?]));
    }
    fail(refused, libc::EPERM)?;
    // Error number 0 is success.
    fail(always(&[libc::SYS_connect]), 0)?;

    // The compiler does not know this action, so it stands in for another.
    let mut filter = compile(always(&[libc::SYS_socket]), SeccompAction::Trace(0))?;
    let stand_ins = filter.iter_mut().filter(|step| step.k == libc::SECCOMP_RET_TRACE);
    stand_ins.for_each(|step| step.k = libc::SECCOMP_RET_USER_NOTIF);
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr().cast() };
    let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
    // SAFETY: the program has the kernel's layout and outlives the call; the new descriptor has no other owner.
    match checked(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &program) }) {
        Ok(fd) => Ok(Some(unsafe { OwnedFd::from_raw_fd(fd as i32) })),
        Err(_) => fail(always(&[libc::SYS_socket]), libc::EPERM).map(|()| None),
    }
}

/// Leaves only the ways of cutting a file short that need it to be open for writing.
pub fn refuse_truncation_by_name() -> io::Result<()> {
    let mut refused = always(&[libc::SYS_truncate]);
    for &(call, flags) in OPENS {
        let mask = SeccompCmpOp::MaskedEq((libc::O_TRUNC | libc::O_ACCMODE) as u64);
        let modes = [libc::O_RDONLY, libc::O_ACCMODE].map(|mode| rule([(flags, mask.clone(), libc::O_TRUNC | mode)]));
        refused.push((call, modes.into_iter().collect::<Result<_, _>>()?));
    }
    fail(refused, libc::EPERM)?;
    fail(always(&[libc::SYS_openat2]), libc::ENOSYS)
}

fn always(calls: &[libc::c_long]) -> Calls {
    calls.iter().map(|&call| (call, Vec::new())).collect()
}

/// Matches if every test does: an argument's place, a comparison and a value.
fn rule(tests: impl IntoIterator<Item = (u8, SeccompCmpOp, libc::c_int)>) -> io::Result<SeccompRule> {
    let condition = |(place, test, value)| SeccompCondition::new(place, SeccompCmpArgLen::Dword, test, value as u64);
    tests.into_iter().map(condition).collect::<Result<_, _>>().and_then(SeccompRule::new).map_err(io::Error::other)
}

fn has_flag(place: u8, flag: libc::c_int) -> io::Result<SeccompRule> {
    rule([(place, SeccompCmpOp::MaskedEq(flag as u64), flag)])
}

fn fail(calls: Calls, errno: libc::c_int) -> io::Result<()> {
    seccompiler::apply_filter(&compile(calls, SeccompAction::Errno(errno as u32))?).map_err(io::Error::other)
}

fn compile(calls: Calls, matched: SeccompAction) -> io::Result<BpfProgram> {
    // On x86-64 each call has a second number, for the x32 ABI, which for a few is one of 512 to 547.
    const X32: i64 = 0x4000_0000;
    let mut rules: BTreeMap<_, _> = calls.into_iter().collect();
    if cfg!(target_arch = "x86_64") {
        let own_numbers = [(libc::SYS_sendmsg, 518), (libc::SYS_sendmmsg, 538)];
        let x32 = |call| X32 | own_numbers.iter().find(|(usual, _)| *usual == call).map_or(call, |(_, own)| *own);
        rules.extend(rules.clone().into_iter().map(|(call, rules)| (x32(call), rules)));
    }
    let filter = |arch| SeccompFilter::new(rules, SeccompAction::Allow, matched, arch);
    std::env::consts::ARCH.try_into().and_then(filter).and_then(BpfProgram::try_from).map_err(io::Error::other)
}
