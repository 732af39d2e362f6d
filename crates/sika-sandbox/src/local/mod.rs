//! The local Linux sandbox, as the server sees it: starting one and handing it commands.
//!
//! The server re-runs its own executable (see [`init`]) and keeps one socket to it. The sandbox
//! lives exactly as long as that socket is open, so it ends however the server does.

mod host;
mod init;
mod process;
mod protocol;
mod toolchains;

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Interest};
use tokio::net::UnixStream;

use crate::config::HOME;
use crate::{FileError, SandboxConfig, SandboxError, ThreadFiles, USER_DATA};
use host::HostView;
pub use process::Process;
use protocol::{Bind, Failure, Plan, Ready};

/// How long a sandbox may take to come up, or to begin a command.
const START_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Backend {
    config: SandboxConfig,
    hidden: Vec<PathBuf>,
    host: OnceLock<HostView>,
}

pub struct Sandbox {
    control: UnixStream,
    description: String,
}

impl Backend {
    pub fn new(config: SandboxConfig, hidden: Vec<PathBuf>) -> Self {
        Self { config, hidden, host: OnceLock::new() }
    }

    pub async fn start(self: Arc<Self>, files: ThreadFiles) -> Result<Sandbox, SandboxError> {
        let plan = tokio::task::spawn_blocking(move || self.plan(&files)).await.map_err(io::Error::other)??;
        match in_time(launch(&plan)).await? {
            (control, Ok(description)) => Ok(Sandbox { control, description }),
            (_, Err(Failure::Barred(cause))) => Err(SandboxError::Unavailable(format!("{cause}. {}", host::mend()))),
            (_, Err(Failure::Other(cause))) => Err(io::Error::other(cause).into()),
        }
    }

    fn plan(&self, files: &ThreadFiles) -> Result<Plan, SandboxError> {
        files.create_folders()?;
        std::fs::create_dir_all(files.home()).map_err(|error| FileError::from_io(HOME, error))?;
        let config = &self.config;
        let host = self.host.get_or_init(|| HostView::discover(&config.environment));

        let bind = |source, target, read_only| Bind { source, target, read_only };
        let mut binds = vec![bind(files.user_data(), USER_DATA.into(), false), bind(files.home(), HOME.into(), false)];
        binds.extend(config.mounts.iter().map(|m| bind(m.host_path.clone(), m.container_path.clone(), m.read_only)));
        let (shared, masks) = host.binds_and_masks(&self.hidden, &binds);
        binds.extend(shared);
        Ok(Plan {
            binds,
            masks,
            links: host.links.clone(),
            environment: host.environment.clone(),
            memory_mb: config.memory_limit_mb,
            processes: config.process_limit,
            idle_timeout: (config.idle_timeout > 0).then(|| Duration::from_secs(config.idle_timeout)),
        })
    }
}

async fn launch(plan: &Plan) -> io::Result<(UnixStream, Ready)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    // This path names the running executable even after an upgrade has replaced the file.
    let mut keeper = tokio::process::Command::new("/proc/self/exe")
        .arg0("sika-sandbox")
        .arg("--sandbox-init")
        .env_clear()
        .env(init::trigger(), "1")
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        // A signal to the server's group, such as Ctrl-C, is for the server to act on.
        .process_group(0)
        .spawn()?;
    tokio::spawn(async move { keeper.wait().await });

    ours.set_nonblocking(true)?;
    let mut control = UnixStream::from_std(ours)?;
    control.write_all(&protocol::line(plan)?).await?;
    let mut reply = String::new();
    BufReader::new(&mut control).read_line(&mut reply).await?;
    let ready = serde_json::from_str(&reply).map_err(|_| io::Error::other("its init exited without a word"))?;
    Ok((control, ready))
}

async fn in_time<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let late = |_| io::Error::other(format!("no answer in {} s; the host may be overloaded", START_TIMEOUT.as_secs()));
    tokio::time::timeout(START_TIMEOUT, work).await.map_err(late)?
}

impl Sandbox {
    /// Starts a command. After an error, no part of it has run.
    pub async fn exec(&self, command: &str, timeout: Duration) -> Result<Process, SandboxError> {
        let (mut process, request) = Process::prepare(command, timeout)?;
        let begin = async {
            self.control.async_io(Interest::WRITABLE, || request.send(self.control.as_fd())).await?;
            drop(request);
            process.begun().await
        };
        in_time(begin).await?;
        Ok(process)
    }

    /// The isolation and the limits that are in force.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Ends the sandbox now. Dropping it does the same.
    pub fn end(&self) {
        rustix::net::shutdown(&self.control, rustix::net::Shutdown::Both).ok();
    }
}
