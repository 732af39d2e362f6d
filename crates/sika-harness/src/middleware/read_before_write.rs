//! Refuses to change an existing file that the agent has not seen, or that has changed since it did.
//! Its own writes count as seeing.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use parking_lot::Mutex;
use sika_core::{Event, Footprint, Middleware, NextTool, ToolCall, ToolError, ToolOutput, async_trait};
use sika_sandbox::ThreadFiles;

use crate::assignment::Assignment;

pub struct ReadBeforeWrite(pub Arc<Assignment>);

/// Shared by a lead and its sub-agents, so that none writes a file between another's check and write.
#[derive(Clone, Default)]
pub struct FileLocks(Arc<Mutex<HashMap<String, Arc<tokio::sync::RwLock<()>>>>>);

#[async_trait]
impl Middleware for ReadBeforeWrite {
    async fn around_tool(&self, call: &ToolCall, next: NextTool<'_>) -> Result<ToolOutput, ToolError> {
        let (path, writes) = match (call.name.as_str(), next.footprint(call)) {
            ("read_file", Footprint::Reads(path)) => (path, false),
            ("write_file" | "str_replace", Footprint::Writes(path)) => (path, true),
            _ => return next.call(call).await,
        };
        // A few look-ups of a name cost less than handing them to another thread would.
        let files = self.0.setup.files(&next.run.workspace);
        let key = format!("seen:{}", files.canonical(&path).as_ref().unwrap_or(&path));
        let lock = self.0.file_locks.0.lock().entry(key.clone()).or_default().clone();
        let _held = if writes { (Some(lock.write().await), None) } else { (None, Some(lock.read().await)) };
        let before = stamp(&files, &path);
        let seen = next.run.state(|state| state.get::<String>(&key));
        if writes && before.is_some() && seen != before {
            let why = if seen.is_some() { "has changed since you read it" } else { "exists, and you have not read it" };
            return Err(ToolError::new(format!("{path} {why}. Nothing was changed. Read it with read_file first.")));
        }
        let output = next.call(call).await?;
        let now = if writes { stamp(&files, &path) } else { before };
        Ok(if output.failed || now == seen { output } else { output.with_event(Event::set(key, now)) })
    }
}

/// Tells one version of a file from another. `None` for a file with nothing to lose.
fn stamp(files: &ThreadFiles, path: &str) -> Option<String> {
    let metadata = files.open(path).ok()?.metadata().ok().filter(|metadata| metadata.len() > 0)?;
    Some(format!(
        "{}@{}",
        metadata.len(),
        metadata.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos()
    ))
}
