//! What happens in a run, as the events of LangGraph's stream modes.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};
use sika_core::{Delegation, Entry, Event, Outcome, RunId, ThreadId};
use sika_harness::{Progress, Update};
use sika_store::StoreError;

use super::run_body::{Kept, StreamMode};
use super::values::Values;
use super::{message, run};
use crate::App;

/// An event's name and its JSON.
pub type Frame = (String, String);

pub struct Translator {
    thread: ThreadId,
    run: RunId,
    modes: Vec<StreamMode>,
    subgraphs: bool,
    /// Loaded at the first entry, for the `values` mode, with whether a change is still unsent.
    values: Option<(Values, bool)>,
    /// How many messages of each sub-agent have gone by.
    child_messages: HashMap<RunId, usize>,
}

fn frame(name: &str, data: &impl Serialize) -> Frame {
    (name.into(), serde_json::to_string(data).unwrap_or_default())
}

impl Translator {
    pub fn new(thread: ThreadId, run: RunId, kept: &Kept) -> Self {
        let (modes, subgraphs) = (kept.stream_mode.clone(), kept.stream_subgraphs);
        Self { thread, run, modes, subgraphs, values: None, child_messages: HashMap::new() }
    }

    pub fn opening(&self) -> Frame {
        frame("metadata", &json!({"run_id": self.run, "thread_id": self.thread}))
    }

    /// A reader that `is_behind` is spared the states in between.
    pub async fn frames(&mut self, app: &App, progress: &Progress, is_behind: bool) -> Result<Vec<Frame>, StoreError> {
        let (child, update) = (progress.child.as_deref(), &progress.update);
        let mut frames = Vec::new();
        // A sub-agent's events are named apart, so that they never pass for its lead's.
        let name = |mode: &str| child.map_or(mode.into(), |child| format!("{mode}|tools:{}", child.thread));
        let wants = |mode| self.modes.contains(&mode) && (child.is_none() || self.subgraphs);
        if wants(StreamMode::MessagesTuple) {
            frames.extend(self.tuple(update).map(|tuple| frame(&name("messages"), &tuple)));
        }
        match update {
            Update::Entry(entry) => {
                if wants(StreamMode::Updates) {
                    frames.extend(node_update(entry).map(|update| frame(&name("updates"), &update)));
                }
                if self.modes.contains(&StreamMode::Custom) {
                    let event = child.map_or_else(|| custom(&entry.event), |child| self.child_step(child, entry));
                    frames.extend(event.map(|event| frame("custom", &event)));
                }
                if child.is_none() && self.modes.contains(&StreamMode::Values) {
                    frames.extend(self.state(app, entry, is_behind).await?);
                }
            }
            Update::End(outcome) => {
                frames.extend(run::failure(outcome).map(|failure| frame("error", &failure)));
                let (status, stop_reason) = (run::status(outcome), run::stop_reason(outcome));
                frames.push(frame("end", &json!({"run_id": self.run, "status": status, "stop_reason": stop_reason, "message": outcome.message()})));
            }
            Update::Delta(_) | Update::Discard { .. } => {}
        }
        Ok(frames)
    }

    fn tuple(&self, update: &Update) -> Option<(Value, Value)> {
        let (message, node) = match update {
            Update::Delta(delta) => (message::chunk(delta), "model"),
            Update::Discard { reply_id } => (message::removal(reply_id), "model"),
            Update::Entry(Entry { event: Event::Reply(reply), .. }) => (message::last_chunk(reply), "model"),
            Update::Entry(Entry { event: Event::ToolResult(result), .. }) => (message::tool(result), "tools"),
            _ => return None,
        };
        Some((message, json!({"langgraph_node": node, "run_id": self.run, "thread_id": self.thread})))
    }

    async fn state(&mut self, app: &App, entry: &Entry, is_behind: bool) -> Result<Option<Frame>, StoreError> {
        let (values, is_unsent) = match &mut self.values {
            Some(loaded) => loaded,
            empty => empty.insert((Values::load(app, &self.thread, Some(entry.parent)).await?, false)),
        };
        *is_unsent |= values.apply(entry);
        let is_due = *is_unsent && (!is_behind || matches!(entry.event, Event::RunEnded(_)));
        *is_unsent &= !is_due;
        Ok(is_due.then(|| frame("values", &values.view())))
    }

    fn child_step(&mut self, child: &Delegation, entry: &Entry) -> Option<Value> {
        let message = message::of(entry).filter(|_| !matches!(entry.event, Event::User(_)))?;
        let count = self.child_messages.entry(child.run.clone()).and_modify(|count| *count += 1).or_insert(1);
        let (task_id, model) = (&child.call_id, &child.model);
        Some(
            json!({"type": "task_running", "task_id": task_id, "message": message, "message_index": count, "total_messages": count, "model_name": model}),
        )
    }
}

fn node_update(entry: &Entry) -> Option<Value> {
    Some(match &entry.event {
        Event::Reply(_) => json!({"model": {"messages": [message::of(entry)?]}}),
        Event::ToolResult(_) => json!({"tools": {"messages": [message::of(entry)?]}}),
        Event::Presented { paths } => json!({"tools": {"artifacts": paths}}),
        Event::Todos(todos) => json!({"tools": {"todos": todos}}),
        Event::Title(title) => json!({"TitleMiddleware.after_model": {"title": title}}),
        Event::Summarized(summary) => json!({"SummarizationMiddleware.before_model": {"summary_text": summary.text}}),
        Event::Asked(question) => json!({"__interrupt__": [question]}),
        _ => return None,
    })
}

fn custom(event: &Event) -> Option<Value> {
    Some(match event {
        Event::Retry(retry) => json!({
            "type": "llm_retry",
            "attempt": retry.attempt,
            "max_attempts": retry.max_attempts,
            "wait_ms": retry.wait_ms,
            "reason": retry.kind,
            "message": retry.message,
        }),
        Event::Notice(message) | Event::RunEnded(Outcome::Capped { message, .. }) => {
            json!({"type": "notice", "message": message})
        }
        Event::Delegated(child) => {
            json!({"type": "task_started", "task_id": child.call_id, "description": child.caption, "model_name": child.model, "thread_id": child.thread})
        }
        Event::ToolResult(result) => {
            let report = Value::Object(message::subagent(result)?);
            json!({
                "type": format!("task_{}", report["subagent_status"].as_str()?),
                "task_id": result.call_id,
                "result": report["subagent_result_brief"],
                "error": report["subagent_error"],
                "usage": report["subagent_token_usage"],
                "model_name": report["subagent_model_name"],
            })
        }
        _ => return None,
    })
}
