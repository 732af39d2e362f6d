//! The tools over a temporary folder, called as a run would call them.

use std::path::PathBuf;
use std::sync::Arc;

use futures::future::BoxFuture;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use sika_core::{
    Entry, Journal, JournalError, Run, RunId, ThreadId, Tool, ToolCall, ToolContext, ToolError, ToolOutput,
};
use sika_sandbox::{SandboxConfig, Sandboxes, ThreadFiles};
use tempfile::TempDir;

/// Long enough for its encoding to be told from its neighbours'.
pub const CHINESE: &str = "地区,收入\n华东地区的销售收入持续增长,一百二十万元\n华北地区的销售情况保持稳定,八十万元\n";

pub struct Fixture {
    pub tools: Vec<Arc<dyn Tool>>,
    pub files: ThreadFiles,
    run: Run,
    dir: TempDir,
}

struct Unused;

impl Journal for Unused {
    fn append(&self, _: &ThreadId, _: Vec<Entry>, _: bool) -> BoxFuture<'static, Result<(), JournalError>> {
        unreachable!("these tools return their events")
    }
}

impl Fixture {
    pub fn new() -> Self {
        Self::with(SandboxConfig::default())
    }

    pub fn with(config: SandboxConfig) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let sandboxes = Arc::new(Sandboxes::new(config, dir.path().into(), Vec::new()).unwrap());
        let live = tokio::sync::watch::Sender::default();
        let mut run = Run::new(RunId::random(), ThreadId::random(), Default::default(), Arc::new(Unused), live);
        run.workspace = ThreadId::random();
        Self {
            files: sandboxes.files(run.workspace.as_str()),
            tools: sika_tools::file_and_shell_tools(sandboxes),
            run,
            dir,
        }
    }

    pub fn tool(&self, name: &str) -> &dyn Tool {
        self.tools.iter().find(|tool| tool.spec().name == name).unwrap().as_ref()
    }

    pub async fn call(&self, name: &str, arguments: Value) -> ToolOutput {
        let call =
            ToolCall { id: "call".into(), name: name.into(), arguments: arguments.to_string(), provider_id: None };
        match self.tool(name).call(call.parse_arguments().unwrap(), ToolContext { run: &self.run, call: &call }).await {
            Ok(output) => output,
            Err(ToolError::Failed(message)) => ToolOutput::error(message),
            Err(ToolError::Stop(stop)) => panic!("{stop:?}"),
        }
    }

    pub async fn ok(&self, name: &str, arguments: Value) -> String {
        let output = self.call(name, arguments).await;
        assert!(!output.failed, "{}", output.text);
        output.text
    }

    pub async fn fails(&self, name: &str, arguments: Value, cause: &str) {
        let ToolOutput { text, failed, events, .. } = self.call(name, arguments).await;
        assert!(failed && text.contains(cause) && events.is_empty(), "{name}: {text}");
        assert!(!text.contains(self.dir.path().to_str().unwrap()), "{text}");
    }

    pub fn put(&self, path: &str, bytes: impl AsRef<[u8]>) {
        self.files.write(path, bytes).unwrap();
    }

    pub fn get(&self, path: &str) -> Vec<u8> {
        self.files.read(path, u64::MAX).unwrap()
    }

    /// Where a file of the workspace is on the host.
    pub fn on_host(&self, name: &str) -> PathBuf {
        self.dir.path().join(self.run.workspace.as_str()).join("user-data/workspace").join(name)
    }
}

/// `text` as various programs would save it.
pub fn encodings(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{feff}{text}");
    vec![
        text.into(),
        marked.clone().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        encoding_rs::GBK.encode(text).0.into(),
    ]
}

pub fn seeded() -> Config {
    Config { cases: 64, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}
