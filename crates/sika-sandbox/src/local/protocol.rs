//! What the server and a sandbox's init say to each other.
//!
//! On the control socket, the server sends a [`Plan`] and the init answers [`Ready`], each as a line
//! of JSON. After that, every message is a [`Request`]. Commands never hold either kind of socket.

use std::collections::BTreeMap;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::time::Duration;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub binds: Vec<Bind>,
    /// Paths in the sandbox to cover up.
    pub masks: Vec<PathBuf>,
    /// Symbolic links to create, with what they point to.
    pub links: BTreeMap<PathBuf, PathBuf>,
    pub environment: BTreeMap<String, String>,
    pub memory_mb: u64,
    pub processes: u64,
    pub idle_timeout: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub struct Bind {
    pub source: PathBuf,
    pub target: PathBuf,
    pub read_only: bool,
}

/// A description of what confines the sandbox, or why there is none.
pub type Ready = Result<String, Failure>;

#[derive(Serialize, Deserialize)]
pub enum Failure {
    /// The host does not allow a step of the set-up.
    Barred(String),
    Other(String),
}

pub fn line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

/// One command, as four file descriptors.
pub struct Request {
    /// A file with the command's text, which may be longer than an argument can be.
    pub script: OwnedFd,
    /// The init writes two `i32`s here: [`BEGUN`], then the exit code. Either may instead be a
    /// negated `errno`. If the server closes its end before the second, the command is killed.
    pub link: OwnedFd,
    pub output_writer: OwnedFd,
    /// Once the server is done, the init empties this, so background processes can write on.
    pub output_reader: OwnedFd,
}

pub const BEGUN: i32 = 0;

impl Request {
    pub fn send(&self, control: BorrowedFd) -> io::Result<()> {
        let fds = [&self.script, &self.link, &self.output_writer, &self.output_reader].map(AsFd::as_fd);
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(&fds));
        rustix::net::sendmsg(control, &[IoSlice::new(&[0])], &mut attached, SendFlags::NOSIGNAL)?;
        Ok(())
    }

    /// The next request, or `None` when the server has gone.
    pub fn receive(control: BorrowedFd) -> io::Result<Option<Self>> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        rustix::net::recvmsg(control, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::CMSG_CLOEXEC)?;
        let Some(RecvAncillaryMessage::ScmRights(fds)) = attached.drain().next() else { return Ok(None) };
        let fds = <[OwnedFd; 4]>::try_from(fds.collect::<Vec<_>>()).ok();
        Ok(fds.map(|[script, link, output_writer, output_reader]| Self { script, link, output_writer, output_reader }))
    }
}
