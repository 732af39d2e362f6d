//! A thread's files, and the sandbox that runs its commands.
//!
//! [`ThreadFiles`] and the sandbox show the same files under the same `/mnt/user-data` paths, and
//! neither leads anywhere else on the host. [`Sandboxes`] hands out both. A program that links this
//! crate needs no set-up: its own executable doubles as the sandbox's init.

mod config;
mod error;
mod files;
#[cfg_attr(target_os = "linux", path = "local/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod local;
mod sandboxes;

pub use config::{Mount, SandboxConfig};
pub use error::{FileError, SandboxError};
pub use files::{
    Entry, EntryKind, FileInfo, MAX_WALKED, OUTPUTS, ThreadFiles, UPLOADS, USER_DATA, Upload, Visit, WORKSPACE,
    normalize,
};
pub use sandboxes::{Exit, Progress, Running, Sandboxes};
