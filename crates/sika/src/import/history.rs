//! A whole transcript, pieced together from what the model saw at each step.
//!
//! Compaction drops the start of that view, and an edit drops its end. So each message is linked to
//! the one before it when it is first seen, and the transcript is the chain that leads to the last.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use jiff::Timestamp;
use serde_json::Value;

/// The names of messages that DeerFlow's middlewares write in the user's role.
const REMINDERS: [&str; 4] = ["summary", "loop_warning", "todo_reminder", "todo_completion_reminder"];

/// A message of the user or the model.
pub struct Said {
    pub message: Value,
    pub at: Timestamp,
    /// By call id. They stand outside the chain, because their order is not always the same.
    pub results: HashMap<String, (Timestamp, Value)>,
    /// The summary that was in force when it was said.
    pub summary: Option<Rc<str>>,
    follows: Option<String>,
}

#[derive(Default)]
pub struct History {
    said: HashMap<String, Said>,
    last: Option<String>,
    pub began: Option<Timestamp>,
    /// The ids of the messages that the model can still see.
    pub in_view: HashSet<String>,
    /// What stands in for the others.
    pub summary: Option<Rc<str>>,
}

impl History {
    pub fn see<'a>(&mut self, view: impl Iterator<Item = &'a Value> + Clone, summary: Option<&str>, at: Timestamp) {
        // Older versions keep the summary among the messages.
        let summary =
            summary.or_else(|| view.clone().find(|message| message["name"] == "summary")?["content"].as_str());
        if self.summary.as_deref() != summary {
            self.summary = summary.map(Rc::from);
        }
        self.began.get_or_insert(at);
        self.last.take_if(|_| summary.is_none());
        self.in_view.clear();
        for message in view {
            if let Some(call) = message["tool_call_id"].as_str() {
                if let Some(caller) = self.last.as_ref().and_then(|last| self.said.get_mut(last)) {
                    update(&mut caller.results.entry(call.into()).or_insert((at, Value::Null)).1, message);
                }
            } else if let Some(id) = message["id"].as_str().filter(|_| is_conversation(message)) {
                let (follows, summary) = (self.last.replace(id.into()), self.summary.clone());
                let new = || Said { message: Value::Null, at, results: HashMap::new(), summary, follows };
                update(&mut self.said.entry(id.into()).or_insert_with(new).message, message);
                self.in_view.insert(id.into());
            }
        }
    }

    /// Oldest first.
    pub fn take_transcript(&mut self) -> Vec<Said> {
        let mut transcript = Vec::new();
        while let Some(mut said) = self.last.take().and_then(|id| self.said.remove(&id)) {
            self.last = said.follows.take();
            transcript.push(said);
        }
        transcript.reverse();
        transcript
    }
}

/// Most are as they were, and comparing is cheaper than copying.
fn update(known: &mut Value, message: &Value) {
    if known != message {
        known.clone_from(message);
    }
}

fn is_conversation(message: &Value) -> bool {
    let extra = &message["additional_kwargs"];
    // The answer to a question is hidden too, as is what a side chat quotes, yet they are the user's.
    let is_users = !extra["human_input_response"].is_null() || extra["sidecar_context"] == true;
    let is_reminder = REMINDERS.iter().any(|name| message["name"] == *name) || extra["hide_from_ui"] == true;
    match message["type"].as_str() {
        Some("human") => is_users || !is_reminder,
        kind => matches!(kind, Some("ai" | "AIMessageChunk")),
    }
}
