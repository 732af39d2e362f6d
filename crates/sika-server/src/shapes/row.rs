//! The rows of DeerFlow's transcript and event log.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use sika_core::{Delegation, Entry, Event, RunId, ThreadId};

use super::{message, run};

/// How much of a sub-agent's step is shown.
const MAX_STEP_CHARS: usize = 8000;

#[derive(Serialize, JsonSchema)]
pub struct Row {
    pub thread_id: ThreadId,
    pub run_id: Option<RunId>,
    pub seq: u64,
    pub event_type: &'static str,
    pub category: &'static str,
    pub content: Value,
    pub metadata: Value,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    pub feedback: Option<Value>,
}

impl Row {
    fn new(thread: &ThreadId, entry: &Entry, event_type: &'static str, category: &'static str, content: Value) -> Self {
        let (run_id, metadata) = (entry.run.clone(), json!({"caller": "lead_agent"}));
        Self {
            thread_id: thread.clone(),
            run_id,
            seq: entry.seq,
            event_type,
            category,
            content,
            metadata,
            created_at: entry.at,
            feedback: None,
        }
    }

    pub fn message(thread: &ThreadId, entry: &Entry) -> Option<Self> {
        let event_type = match entry.event {
            Event::Reply(_) => "llm.ai.response",
            Event::ToolResult(_) => "llm.tool.result",
            _ => "llm.human.input",
        };
        Some(Self::new(thread, entry, event_type, "message", json!(message::of(entry)?)))
    }

    pub fn event(thread: &ThreadId, entry: &Entry) -> Option<Self> {
        let (event_type, category, content) = match &entry.event {
            Event::RunStarted => ("run.start", "trace", json!({})),
            Event::RunEnded(outcome) if let Some(failure) = run::failure(outcome) => ("run.error", "error", failure),
            Event::RunEnded(outcome) => ("run.end", "outputs", json!({"status": run::status(outcome)})),
            Event::Retry(retry) => ("llm.error", "trace", json!(retry)),
            Event::Presented { paths } => ("run.delivery", "outputs", json!({"paths": paths})),
            Event::Delegated(child) => (
                "subagent.start",
                "subagent",
                json!({"task_id": child.call_id, "description": child.caption, "thread_id": child.thread}),
            ),
            _ => return Self::message(thread, entry),
        };
        Some(Self::new(thread, entry, event_type, category, content))
    }

    /// The `index`th step of a sub-agent, counted from 1.
    pub fn step(thread: &ThreadId, child: &Delegation, index: usize, entry: &Entry) -> Option<Self> {
        let (kind, text, name) = match &entry.event {
            Event::Reply(reply) => ("ai", &reply.text, None),
            Event::ToolResult(result) => ("tool", &result.text, Some(&result.name)),
            _ => return None,
        };
        let shown: String = text.chars().take(MAX_STEP_CHARS).collect();
        let content = json!({
            "task_id": child.call_id,
            "message_index": index,
            "kind": kind,
            "truncated": shown.len() < text.len(),
            "text": shown,
            "tool_name": name,
            "tool_calls": json!(message::of(entry)?)["tool_calls"],
        });
        Some(Self::new(thread, entry, "subagent.step", "subagent", content))
    }
}
