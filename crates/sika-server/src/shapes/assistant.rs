//! Assistants: the lead agent, each custom agent, each workflow, and the named sets of options that a user saves.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sika_harness::CustomAgent;
use sika_store::{Document, Record};
use sika_workflow::Workflow;

use super::run_body::Config;
use super::values::Values;
use crate::auth::Caller;
use crate::error::{ApiError, Result};
use crate::extract::{Metadata, object};

pub const LEAD_AGENT: &str = "lead_agent";

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Assistant {
    pub assistant_id: String,
    pub graph_id: String,
    pub name: String,
    pub description: Option<String>,
    pub config: Metadata,
    pub context: Metadata,
    pub metadata: Metadata,
    pub version: usize,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    #[schemars(with = "String")]
    pub updated_at: Timestamp,
}

/// A saved assistant.
#[derive(Clone, Serialize, Deserialize)]
pub struct Versions {
    /// Oldest first, numbered from 1.
    pub all: Vec<Assistant>,
    pub current: usize,
}

impl Document for Versions {
    const KIND: &str = "assistant";
}

impl From<Record<Versions>> for Assistant {
    fn from(Record { mut value, created_at, updated_at, .. }: Record<Versions>) -> Self {
        Self { created_at, updated_at, ..value.all.swap_remove(value.current - 1) }
    }
}

fn lead() -> Assistant {
    let metadata = Metadata(object(&json!({"created_by": "system"})));
    let description = Some("Plans, delegates, runs code and hands back files.".into());
    Assistant {
        assistant_id: LEAD_AGENT.into(),
        graph_id: LEAD_AGENT.into(),
        name: LEAD_AGENT.into(),
        description,
        metadata,
        version: 1,
        ..Assistant::default()
    }
}

impl From<CustomAgent> for Assistant {
    fn from(CustomAgent { name, description, .. }: CustomAgent) -> Self {
        let (context, metadata) = (object(&json!({"agent_name": name})), object(&json!({"created_by": "user"})));
        let (context, metadata) = (Metadata(context), Metadata(metadata));
        Self { assistant_id: name.clone(), name, description: Some(description), context, metadata, ..lead() }
    }
}

impl From<&Workflow> for Assistant {
    fn from(workflow: &Workflow) -> Self {
        let (name, description) = (workflow.name().to_owned(), Some(workflow.graph.definition.description.clone()));
        let metadata = Metadata(object(&json!({"created_by": "system", "kind": "workflow"})));
        Self { assistant_id: name.clone(), graph_id: name.clone(), name, description, metadata, ..lead() }
    }
}

pub async fn all(caller: &Caller) -> Result<Vec<Assistant>> {
    let saved = caller.store().records("", |record: Record<Versions>| Some(record.into())).await?;
    let agents = [lead()].into_iter().chain(caller.agents().all().into_iter().map(Into::into));
    Ok(agents.chain(caller.workflows().workflows.values().map(Into::into)).chain(saved).collect())
}

pub async fn find(caller: &Caller, id: &str) -> Result<Assistant> {
    if id == LEAD_AGENT {
        return Ok(lead());
    }
    match caller.store().record::<Versions>(id).await? {
        Some(saved) => Ok(saved.into()),
        None if caller.agents().has(id) => Ok(caller.agents().load(id)?.into()),
        None if let Some(workflow) = super::workflow::find(caller, id)? => Ok((&workflow).into()),
        None => Err(ApiError::not_found(format!("there is no agent or assistant `{id:.64}`"))),
    }
}

impl Assistant {
    /// `None` for an agent.
    pub fn workflow(&self, caller: &Caller) -> Result<Option<Workflow>> {
        let found = super::workflow::find(caller, &self.graph_id)?;
        let gone = || {
            ApiError::not_found(format!(
                "there is no graph `{:.64}`; use `{LEAD_AGENT}` or a workflow's name",
                self.graph_id
            ))
        };
        if found.is_some() || self.graph_id == LEAD_AGENT { Ok(found) } else { Err(gone()) }
    }
}

pub fn graph() -> Value {
    let node = |id, kind| json!({"id": id, "type": kind, "data": {"name": id}});
    let edge = |source, target, conditional| json!({"source": source, "target": target, "conditional": conditional});
    json!({
        "nodes": [node("__start__", "schema"), node("model", "runnable"), node("tools", "runnable"), node("__end__", "schema")],
        "edges": [edge("__start__", "model", false), edge("model", "tools", true), edge("model", "__end__", true), edge("tools", "model", false)],
    })
}

pub fn schemas() -> Value {
    let state = schemars::schema_for!(Values);
    json!({
        "graph_id": LEAD_AGENT,
        "input_schema": schemars::schema_for!(super::input::Update),
        "output_schema": state,
        "state_schema": state,
        "config_schema": schemars::schema_for!(Config),
        "context_schema": schemars::schema_for!(super::run_context::Context),
    })
}
