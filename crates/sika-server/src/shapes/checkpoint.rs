//! A checkpoint is an entry's number. Clients compare the ids as strings, so they are padded.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sika_core::{Seq, ThreadId};

use crate::error::{ApiError, Result};
use crate::extract::Object;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Checkpoint {
    thread_id: Option<String>,
    checkpoint_ns: Option<String>,
    checkpoint_id: Option<String>,
    checkpoint_map: Option<Object>,
    /// DeerFlow's name for `checkpoint_id`.
    id: Option<String>,
}

pub fn id(seq: Seq) -> String {
    format!("{seq:012}")
}

pub fn parse(id: &str) -> Result<Seq> {
    id.parse().map_err(|_| ApiError::not_found("the thread has no such checkpoint"))
}

/// An id, a checkpoint, or a config that holds one.
pub fn parse_any(thread: &ThreadId, mut given: Value) -> Result<Option<Seq>> {
    match given.get_mut("configurable").map(Value::take).unwrap_or(given) {
        Value::Null => Ok(None),
        Value::String(id) => parse(&id).map(Some),
        fields => crate::extract::typed::<Checkpoint>(fields)?.or_id(thread, None),
    }
}

impl Checkpoint {
    pub fn new(thread: &ThreadId, seq: Seq) -> Self {
        let (thread_id, checkpoint_ns) = (Some(thread.to_string()), Some(String::new()));
        Self { thread_id, checkpoint_ns, checkpoint_id: Some(id(seq)), checkpoint_map: None, id: Some(id(seq)) }
    }

    /// The entry that this names, or else `id` does.
    pub fn or_id(&self, thread: &ThreadId, id: Option<&str>) -> Result<Option<Seq>> {
        if self.thread_id.as_ref().is_some_and(|other| other != thread.as_str()) {
            return Err(ApiError::bad_request("the checkpoint is of another thread"));
        } else if self.checkpoint_ns.as_ref().is_some_and(|namespace| !namespace.is_empty()) {
            return Err(ApiError::unprocessable(
                "`checkpoint_ns` is not supported; a sub-agent has a thread of its own",
            ));
        }
        self.checkpoint_id.as_deref().or(self.id.as_deref()).or(id).map(parse).transpose()
    }
}
