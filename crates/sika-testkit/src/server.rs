//! A running `sika serve` process.

use std::ops::Deref;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::{API_KEY, Api, Home, patiently};

/// Dereferences to its [`Api`]. It is killed on drop, and prints its log if the test is failing.
pub struct Server {
    child: Child,
    api: Api,
    log: Arc<Mutex<String>>,
    logging: JoinHandle<()>,
    binary: PathBuf,
    home: Home,
}

impl Server {
    pub(crate) async fn launch(home: Home, binary: PathBuf, log: Arc<Mutex<String>>) -> Self {
        let mut command = home.command(&binary);
        command.args(["serve", "--port", "0", "--data-dir"]).arg(home.data_dir());
        if home.config_path().exists() {
            command.arg("--config").arg(home.config_path());
        }
        command.env("SIKA_API_KEY", API_KEY).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot run {}: {error}", binary.display()));
        let (announce, announced) = oneshot::channel();
        let logging = tokio::spawn(follow(child.stderr.take().expect("stderr is piped"), log.clone(), announce));
        let Ok(port) = patiently("the server to listen", announced).await else {
            panic!("the server ended before it listened:\n{}", log.lock());
        };
        Self { child, api: Api::new(format!("http://127.0.0.1:{port}")), log, logging, binary, home }
    }

    pub fn pid(&self) -> u32 {
        self.child.id().expect("the server is running")
    }

    /// What the server has written to stderr, across restarts.
    pub fn log(&self) -> String {
        self.log.lock().clone()
    }

    /// Sends SIGKILL, unless the server has ended already, and waits.
    pub async fn kill(&mut self) {
        self.stop(Signal::KILL).await;
    }

    /// Sends SIGTERM and waits.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.stop(Signal::TERM).await
    }

    /// Kills the server if it runs, and starts another on the same data and a new port.
    pub async fn restart(&mut self) {
        self.kill().await;
        *self = Self::launch(self.home.clone(), self.binary.clone(), self.log.clone()).await;
    }

    async fn stop(&mut self, signal: Signal) -> ExitStatus {
        if let Some(pid) = self.child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            kill_process(pid, signal).expect("our own child takes signals");
        }
        let status = patiently("the server to end", self.child.wait()).await.expect("our own child can be awaited");
        if !self.logging.is_finished() {
            patiently("the server's stderr to close", &mut self.logging).await.expect("the log is read to its end");
        }
        status
    }
}

/// Copies stderr to the log, and announces the port once a line names it.
async fn follow(stderr: ChildStderr, log: Arc<Mutex<String>>, announce: oneshot::Sender<u16>) {
    let mut announce = Some(announce);
    let mut lines = BufReader::new(stderr).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        log.lock().extend([&*line, "\n"]);
        if let Some(port) = port(&line)
            && let Some(announce) = announce.take()
        {
            let _ = announce.send(port);
        }
    }
}

fn port(line: &str) -> Option<u16> {
    let (_, rest) = line.split_once("listening on http://127.0.0.1:")?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

impl Deref for Server {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The server's log:\n{}", self.log());
        }
    }
}
