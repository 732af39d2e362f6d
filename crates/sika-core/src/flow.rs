//! What a workflow writes in the journal. Their serialized form is the stored format.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::message::is_default;
use crate::{Event, RunId};

/// The id of the flow that is the thread's own work. Any other has the id of the step or tool call
/// that runs it.
pub const MAIN_FLOW: &str = "";

/// A flow is one execution of a workflow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FlowEvent {
    Began {
        /// Null for a sub-workflow, whose definition is part of its parent's.
        definition: Value,
        input: Map<String, Value>,
    },
    /// The state was changed from outside.
    Updated(Map<String, Value>),
    Step {
        node: String,
        /// Its place in the list that the node maps over.
        #[serde(default, skip_serializing_if = "is_default")]
        item: Option<usize>,
        change: StepChange,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepChange {
    Started,
    /// This run stopped at a breakpoint before the node. A later one passes it.
    HeldBefore(RunId),
    HeldAfter(RunId),
    Waiting {
        until: Option<Timestamp>,
    },
    /// Without a time for the next try, the run fails.
    Failed {
        error: String,
        retry_at: Option<Timestamp>,
    },
    Finished(Arc<StepResult>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StepResult {
    #[serde(skip_serializing_if = "is_default")]
    pub update: Map<String, Value>,
    /// What an item adds to its node's list of results.
    #[serde(skip_serializing_if = "is_default")]
    pub value: Value,
    /// The places, among the node's edges, of those that it took.
    #[serde(skip_serializing_if = "is_default")]
    pub taken: Vec<usize>,
    /// It failed, and its error edge deals with that.
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub cached: bool,
}

impl FlowEvent {
    pub fn of(self, flow: &str) -> Event {
        Event::Flow { flow: flow.into(), event: Arc::new(self) }
    }

    /// Whether the flow's state may be different after it.
    pub fn writes(&self) -> bool {
        matches!(
            self,
            Self::Began { .. } | Self::Updated(_) | Self::Step { item: None, change: StepChange::Finished(_), .. }
        )
    }
}
