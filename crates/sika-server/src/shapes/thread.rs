//! A thread and its state, with both LangGraph's fields and DeerFlow's.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use sika_core::{Question, ThreadId};
use sika_store::{ThreadRecord, ThreadStatus};

use super::checkpoint::{self, Checkpoint};
use super::values::{Place, State, Values};
use crate::extract::{Object, object};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Thread")]
pub struct Thread<V = Values> {
    thread_id: ThreadId,
    /// For a sub-agent's thread, its lead's.
    #[serde(skip_serializing_if = "Option::is_none")]
    parent_thread_id: Option<ThreadId>,
    /// `idle`, `busy`, `interrupted` or `error`.
    #[schemars(with = "String")]
    status: ThreadStatus,
    #[schemars(with = "String")]
    created_at: Timestamp,
    #[schemars(with = "String")]
    updated_at: Timestamp,
    #[schemars(with = "String")]
    state_updated_at: Timestamp,
    metadata: Object,
    interrupts: Object,
    values: V,
}

impl<V> Thread<V> {
    pub fn with(thread: ThreadRecord, values: V) -> Self {
        let ThreadRecord { id, parent, metadata, status, created_at, updated_at, .. } = thread;
        let interrupts = Object::new();
        Self {
            thread_id: id,
            parent_thread_id: parent,
            status,
            created_at,
            updated_at,
            state_updated_at: updated_at,
            metadata,
            interrupts,
            values,
        }
    }
}

impl Thread {
    pub fn whole(thread: ThreadRecord, State { values, place }: State) -> Self {
        let waiting = (!values.questions.is_empty()).then(|| (checkpoint::id(place.head), json!(values.questions)));
        Self { interrupts: waiting.into_iter().collect(), ..Self::with(thread, values) }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ThreadState {
    pub values: Values,
    #[serde(flatten)]
    pub standing: Standing,
}

#[derive(Serialize, JsonSchema)]
pub struct Standing {
    next: Vec<String>,
    tasks: Vec<Value>,
    #[schemars(with = "Vec<Value>")]
    interrupts: Vec<Question>,
    pub metadata: Object,
    #[schemars(with = "Option<String>")]
    created_at: Option<Timestamp>,
    checkpoint: Checkpoint,
    checkpoint_id: String,
    /// The checkpoint again, as JavaScript's SDK reads it after an update.
    configurable: Checkpoint,
    parent_checkpoint: Option<Checkpoint>,
    parent_checkpoint_id: Option<String>,
}

impl Standing {
    pub fn new(thread: &ThreadId, State { values, place }: &State) -> Self {
        let (parent, id) = (place.earlier().last().copied(), checkpoint::id(place.head));
        let task = |id: &str, name: &str, interrupts: Value| json!({"id": id, "name": name, "interrupts": interrupts, "error": null, "checkpoint": null, "state": null, "result": null});
        let (next, tasks) = match &values.workflow {
            Some(flow) => flow
                .next()
                .map(|node| (node.into(), task(node, node, json!(super::workflow::asked_by(node, &values.questions)))))
                .unzip(),
            None => {
                place.next().map(|node| (node.into(), task(&id, node, json!(values.questions)))).into_iter().unzip()
            }
        };
        Self {
            next,
            tasks,
            interrupts: values.questions.clone(),
            metadata: metadata(thread, place),
            created_at: place.at,
            checkpoint: Checkpoint::new(thread, place.head),
            configurable: Checkpoint::new(thread, place.head),
            checkpoint_id: id,
            parent_checkpoint: parent.map(|seq| Checkpoint::new(thread, seq)),
            parent_checkpoint_id: parent.map(checkpoint::id),
        }
    }
}

impl ThreadState {
    pub fn new(thread: &ThreadId, state: State) -> Self {
        Self { standing: Standing::new(thread, &state), values: state.values }
    }
}

pub fn metadata(thread: &ThreadId, place: &Place) -> Object {
    let step = place.earlier().len() as i64 - 1;
    object(&json!({"source": place.source, "step": step, "parents": {}, "thread_id": thread, "run_id": place.run}))
}
