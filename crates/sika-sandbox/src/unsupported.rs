//! The local backend on systems without Linux namespaces: files work, and commands are refused.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::{Progress, SandboxConfig, SandboxError, ThreadFiles};

pub struct Backend;
pub enum Sandbox {}
pub enum Process {}

impl Backend {
    pub fn new(_config: SandboxConfig, _hidden: Vec<PathBuf>) -> Self {
        Self
    }

    pub async fn start(self: Arc<Self>, _files: ThreadFiles) -> Result<Sandbox, SandboxError> {
        let system = std::env::consts::OS;
        Err(SandboxError::Unavailable(format!("the sandbox needs Linux, not {system}; run Sika in a Linux VM")))
    }
}

impl Sandbox {
    pub async fn exec(&self, _command: &str, _timeout: Duration) -> Result<Process, SandboxError> {
        match *self {}
    }

    pub fn description(&self) -> &str {
        match *self {}
    }

    pub fn end(&self) {
        match *self {}
    }
}

impl Process {
    pub async fn next(&mut self) -> Result<Progress, SandboxError> {
        match *self {}
    }
}
