//! The journal's entries: the only record of a thread. Their serialized form is the stored format.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ModelErrorKind, Note, Reply, RunId, ToolResult, UserMessage};

/// An entry's place in its thread, counted from 1. Zero is the empty thread.
pub type Seq = u64;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub seq: Seq,
    /// The entry that this one follows.
    pub parent: Seq,
    pub run: RunId,
    pub at: Timestamp,
    pub event: Event,
}

impl Entry {
    /// Numbers `events` so that they follow `head`.
    pub fn chain(head: Seq, run: &RunId, events: impl IntoIterator<Item = Event>) -> Vec<Entry> {
        let at = Timestamp::now();
        (head..)
            .zip(events)
            .map(|(parent, event)| Entry { seq: parent + 1, parent, run: run.clone(), at, event })
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    RunStarted,
    User(Arc<UserMessage>),
    Note(Arc<Note>),
    Reply(Arc<Reply>),
    /// A model call failed and will be tried again.
    Retry(Retry),
    /// A tool that may have effects is about to run.
    ToolStarted {
        call_id: String,
    },
    ToolResult(Arc<ToolResult>),
    /// Files were handed to the user.
    Presented {
        paths: Vec<String>,
    },
    /// A value that a middleware or tool keeps with the thread. Null removes it.
    Set {
        key: String,
        value: Value,
    },
    RunEnded(Outcome),
}

impl Event {
    pub fn user(text: impl Into<String>) -> Self {
        Self::User(Arc::new(UserMessage::new(text)))
    }

    pub fn note(topic: &str, text: impl Into<String>) -> Self {
        Self::Note(Arc::new(Note { topic: topic.to_owned(), text: text.into() }))
    }

    pub fn set(key: impl Into<String>, value: impl Into<Value>) -> Self {
        Self::Set { key: key.into(), value: value.into() }
    }

    /// Whether it must reach the disk itself before the run goes on. Every entry outlives a killed
    /// process; the others, if a power cut takes them, are redone or reported as interrupted.
    pub fn needs_fsync(&self) -> bool {
        matches!(self, Self::RunStarted | Self::User(_) | Self::ToolStarted { .. } | Self::RunEnded(_))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retry {
    /// The attempt that failed, counted from 1.
    pub attempt: u32,
    pub max_attempts: u32,
    pub wait_ms: u64,
    pub kind: ModelErrorKind,
    pub message: String,
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Completed,
    /// A limit ended it early. The work so far stands.
    Capped {
        cap: Cap,
        message: String,
    },
    Cancelled,
    Failed {
        kind: String,
        message: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cap {
    Turns,
    ReplyLength,
}
