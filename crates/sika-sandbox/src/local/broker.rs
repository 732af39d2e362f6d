//! The network of a sandbox that shares the host's: its `socket` calls are answered here, with a
//! socket that is already connected to the proxy. Its `connect` calls do nothing.
//!
//! Landlock's own rules would not do: they name a port, which would then be open on every address.
#![allow(unsafe_code)]

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::TcpStream;

use crate::network::Proxy;

/// Answers the calls that the seccomp filter reports on `calls`.
pub fn serve(calls: OwnedFd, proxy: Arc<Proxy>) -> io::Result<impl Future<Output = ()>> {
    // SAFETY: an owned descriptor stays open and the same until it is dropped.
    let calls = unsafe { AsyncFd::register_with_interest(calls, Interest::READABLE) }?;
    Ok(async move { proxy.serve(|| next_client(&calls), None).await })
}

async fn next_client(calls: &AsyncFd<OwnedFd>) -> io::Result<TcpStream> {
    loop {
        let call = calls.async_io(Interest::READABLE, receive).await?;
        match hand_over(calls.get_ref(), &call) {
            Ok(client) => return TcpStream::from_std(client),
            Err(error) => {
                let error = -error.raw_os_error().unwrap_or(libc::EIO);
                let mut answer = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags: 0 };
                // SAFETY: this request takes that structure. It fails if the caller has gone.
                unsafe { ioctl(calls.get_ref(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer) }.ok();
            }
        }
    }
}

fn receive(calls: &OwnedFd) -> io::Result<libc::seccomp_notif> {
    // The request blocks whatever the descriptor's flags say.
    let mut polled = [PollFd::new(calls, PollFlags::IN)];
    rustix::event::poll(&mut polled, Some(&Timespec::default()))?;
    match polled[0].revents() {
        events if events.contains(PollFlags::IN) => {}
        events if events.is_empty() => return Err(io::ErrorKind::WouldBlock.into()),
        _ => return Err(io::ErrorKind::BrokenPipe.into()),
    }
    // SAFETY: all zeroes is a valid value, and the one that this request wants.
    unsafe {
        let mut call: libc::seccomp_notif = std::mem::zeroed();
        ioctl(calls, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call).map(|()| call)
    }
}

/// Gives the caller one end of a new connection, and returns the other.
fn hand_over(calls: &OwnedFd, call: &libc::seccomp_notif) -> io::Result<std::net::TcpStream> {
    let [family, kind, ..] = call.data.args.map(|argument| argument as libc::c_int);
    if family != libc::AF_INET || kind & !(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC) != libc::SOCK_STREAM {
        return Err(io::Error::from_raw_os_error(libc::EAFNOSUPPORT));
    }
    // Not a Unix pair, since clients set options that only TCP has.
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let theirs = std::net::TcpStream::connect(listener.local_addr()?)?;
    let (ours, peer) = listener.accept()?;
    if peer != theirs.local_addr()? {
        return Err(io::Error::from_raw_os_error(libc::EAGAIN));
    }
    ours.set_nonblocking(true)?;
    theirs.set_nonblocking(kind & libc::SOCK_NONBLOCK != 0)?;
    let mut gift = libc::seccomp_notif_addfd {
        id: call.id,
        flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
        srcfd: theirs.as_raw_fd() as u32,
        newfd: 0,
        newfd_flags: (kind & libc::SOCK_CLOEXEC) as u32,
    };
    // SAFETY: this request takes that structure.
    unsafe { ioctl(calls, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut gift) }.map(|()| ours)
}

/// # Safety
/// `T` must be the structure that `request` takes.
unsafe fn ioctl<T>(calls: &OwnedFd, request: libc::Ioctl, argument: &mut T) -> io::Result<()> {
    // SAFETY: the caller vouches for the type, and the reference outlives the call.
    let result = unsafe { libc::ioctl(calls.as_raw_fd(), request, std::ptr::from_mut(argument)) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
