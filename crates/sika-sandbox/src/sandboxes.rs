//! The warm sandboxes, one for each workspace: started on first use, shared by concurrent commands,
//! replaced when dead and capped in number.
//!
//! All that this needs of a backend is to start a sandbox, run a command in it and end it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::config::real_path;
use crate::local::{Backend, Process, Sandbox};
use crate::{Mount, SandboxConfig, SandboxError, ThreadFiles};

pub struct Sandboxes {
    config: SandboxConfig,
    threads_dir: PathBuf,
    mounts: Arc<[Mount]>,
    backend: Arc<Backend>,
    warm: Mutex<HashMap<String, Warm>>,
}

/// Each running command holds a clone, which marks the sandbox as busy.
type Slot = Arc<OnceCell<Sandbox>>;

struct Warm {
    slot: Slot,
    used: Instant,
}

/// A command under way. Dropping it before it has ended kills every process that it started.
pub struct Running {
    process: Process,
    _busy: Slot,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Progress {
    /// The next bytes of stdout and stderr, in the order written.
    Output(Vec<u8>),
    Ended(Exit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// As a shell reports it: 128 plus the signal's number for a command that was killed.
    Code(i32),
    TimedOut,
}

impl Running {
    /// Waits for more output, or for the shell to exit. Background processes are not waited for.
    /// This is also what enforces the time limit.
    pub async fn next(&mut self) -> Result<Progress, SandboxError> {
        self.process.next().await
    }
}

impl Sandboxes {
    /// Checks the config and starts nothing. No sandbox sees `hidden`, or another's files.
    pub fn new(config: SandboxConfig, threads_dir: PathBuf, mut hidden: Vec<PathBuf>) -> Result<Self, SandboxError> {
        let threads_dir = real_path(&threads_dir);
        let existing = hidden.iter().filter(|path| path.exists()).chain([&threads_dir]);
        let config = config.checked(&existing.cloned().collect::<Vec<_>>())?;
        hidden.push(threads_dir.clone());
        let backend = Arc::new(Backend::new(config.clone(), hidden.iter().map(|path| real_path(path)).collect()));
        Ok(Self { mounts: config.mounts.clone().into(), config, threads_dir, backend, warm: Mutex::default() })
    }

    pub fn config(&self) -> &SandboxConfig {
        &self.config
    }

    pub fn files(&self, workspace_id: &str) -> ThreadFiles {
        ThreadFiles::with_mounts(folder_of(&self.threads_dir, workspace_id), self.mounts.clone())
    }

    /// Starts a bash command in the workspace's sandbox.
    pub async fn exec(&self, workspace_id: &str, command: &str) -> Result<Running, SandboxError> {
        let mut retried = false;
        loop {
            let slot = self.slot(workspace_id);
            let sandbox = slot.get_or_try_init(|| self.backend.clone().start(self.files(workspace_id))).await?;
            match sandbox.exec(command, Duration::from_secs(self.config.bash_command_timeout)).await {
                Ok(process) => return Ok(Running { process, _busy: slot }),
                Err(error) if retried => return Err(error),
                // It expired, died or is full of processes. The command has not begun, so try a new one.
                Err(_) => {
                    sandbox.end();
                    self.warm.lock().retain(|_, warm| !Arc::ptr_eq(&warm.slot, &slot));
                    retried = true;
                }
            }
        }
    }

    /// Runs a command in a throwaway sandbox, and says in one line what confines it.
    pub async fn check(&self) -> Result<String, SandboxError> {
        let root = tempfile::tempdir()?;
        let sandbox = self.backend.clone().start(ThreadFiles::new(root.path().into())).await?;
        let mut process = sandbox.exec("echo ready > probe && cat probe", Duration::from_secs(10)).await?;
        let mut output = Vec::new();
        let exit = loop {
            match process.next().await? {
                Progress::Output(bytes) => output.extend(bytes),
                Progress::Ended(exit) => break exit,
            }
        };
        if exit != Exit::Code(0) || !output.ends_with(b"ready\n") {
            let output = String::from_utf8_lossy(&output);
            return Err(SandboxError::Unavailable(format!("a test command ended with {exit:?}: {}", output.trim())));
        }
        Ok(format!("{}; {} s a command", sandbox.description(), self.config.bash_command_timeout))
    }

    /// Ends the workspace's sandbox and all that runs in it. Its files stay.
    pub fn release(&self, workspace_id: &str) {
        let released = self.warm.lock().remove(workspace_id);
        if let Some(sandbox) = released.as_ref().and_then(|warm| warm.slot.get()) {
            sandbox.end();
        }
    }

    fn slot(&self, workspace_id: &str) -> Slot {
        let mut all = self.warm.lock();
        let slot = all.get(workspace_id).map(|warm| warm.slot.clone()).unwrap_or_default();
        all.insert(workspace_id.into(), Warm { slot: slot.clone(), used: Instant::now() });
        while all.len() > self.config.max_warm {
            let idle = all.iter().filter(|(_, warm)| Arc::strong_count(&warm.slot) == 1);
            let Some(oldest) = idle.min_by_key(|(_, warm)| warm.used).map(|(id, _)| id.clone()) else { break };
            all.remove(&oldest);
        }
        slot
    }
}

/// Escapes the id, so that any id is one folder of its own.
fn folder_of(threads_dir: &Path, workspace_id: &str) -> PathBuf {
    let escape = |byte: u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let name: String = workspace_id.bytes().map(escape).collect();
    threads_dir.join(if name.is_empty() { "%" } else { &name })
}
