//! Runs the command line in a test's home.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use sika_testkit::{Home, ScriptedModel, Turn, patiently};
use tokio::process::{Child, Command};

use crate::SIKA;

pub async fn set_up() -> (ScriptedModel, Home) {
    let model = ScriptedModel::start().await;
    let home = Home::new(&model);
    (model, home)
}

/// `sika`, with the test's home as the user's, so that the default data folder is the test's too.
pub fn sika(home: &Home, arguments: &[&str]) -> Command {
    let mut command = home.command(SIKA);
    command.env("HOME", home.path()).args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub async fn run(home: &Home, arguments: &[&str]) -> Exit {
    Exit::of(sika(home, &["run"]).args(arguments)).await
}

pub fn spawn(home: &Home, arguments: &[&str]) -> Child {
    sika(home, &["run"]).args(arguments).spawn().expect("the binary starts")
}

pub async fn stop(child: Child, signal: Signal) -> Exit {
    let pid = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("the command is running");
    kill_process(pid, signal).expect("our own child takes signals");
    Exit::after(child).await
}

#[derive(Debug)]
pub struct Exit {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Exit {
    pub async fn of(command: &mut Command) -> Self {
        Self::after(command.spawn().expect("the binary starts")).await
    }

    pub async fn after(child: Child) -> Self {
        let output = patiently("the command to end", child.wait_with_output()).await.expect("it can be awaited");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
    }

    #[track_caller]
    pub fn with(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.err.contains(words), "{words:?} is not in {self:#?}");
        self
    }

    /// It failed with one message, which has all of these.
    #[track_caller]
    pub fn refused(self, words: &[&str]) -> Self {
        assert_eq!(self.err.lines().filter(|line| line.starts_with("error: ")).count(), 1, "{self:#?}");
        words.iter().fold(self.with(1), |exit, words| exit.says(words))
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("stdout is not JSON: {self:#?}"))
    }
}

pub fn bash(command: &str) -> Turn {
    Turn::call("bash", json!({"command": command}))
}

pub fn example(name: &str) -> String {
    format!("{}/../../examples/sales/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub fn read(home: &Home, path: impl AsRef<Path>) -> String {
    let path = home.path().join(path);
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}

/// Where a file of the thread's workspace is on the host.
pub fn in_workspace(home: &Home, thread: &str, name: &str) -> PathBuf {
    home.data_dir().join("threads").join(thread).join("user-data/workspace").join(name)
}

/// For what raises no event, such as a file that a command writes.
pub async fn until(what: &str, holds: impl Fn() -> bool) {
    patiently(what, async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    })
    .await;
}

/// A command that never ends by itself. Its processes hold a lock, which shows whether any is alive.
pub struct Endless(PathBuf);

impl Endless {
    pub fn turn() -> Turn {
        bash("exec 9>held; flock 9; echo once >> starts; setsid sleep 900 & touch started; sleep 900")
    }

    pub async fn started(home: &Home, thread: &str) -> Self {
        until("the command to start", || in_workspace(home, thread, "started").exists()).await;
        let command = Self(in_workspace(home, thread, "held"));
        assert!(command.is_alive());
        command
    }

    pub async fn ended(&self) {
        until("all the command's processes to end", || !self.is_alive()).await;
    }

    fn is_alive(&self) -> bool {
        std::fs::File::open(&self.0).expect("the command made its lock").try_lock().is_err()
    }
}
