//! What the caller's agents remember. `agent_name` in the query picks a custom agent's memory.

use std::collections::BTreeMap;

use axum::Json;
use serde_json::{Value, json};
use sika_core::Event;
use sika_harness::memory::{Fact, Memory, TOPIC, VectorStatus};

use super::runs::RunPath;
use crate::auth::{Admin, Caller};
use crate::error::Result;
use crate::extract::{Body, Limit, Object, Path, Query, request};
use crate::openapi::Routes;

pub fn routes(routes: Routes) -> Routes {
    routes
        .add("GET /api/memory", "Read the profile and all facts", read)
        .add("GET /api/memory/export", "Read the profile and all facts", read)
        .add("POST /api/memory/reload", "Read the profile and all facts", read)
        .add("DELETE /api/memory", "Forget everything", clear)
        .add("POST /api/memory/import", "Replace the profile and facts by those of a memory file", import)
        .add("PATCH /api/memory/profile", "Change the named summaries", describe)
        .add("POST /api/memory/facts", "Add a fact", add)
        .add("PATCH /api/memory/facts/{fact_id}", "Change the given fields of a fact", change)
        .add("DELETE /api/memory/facts/{fact_id}", "Forget a fact", forget)
        .add("POST /api/memory/facts/{fact_id}/skill", "Turn a procedure into a skill", promote)
        .add("GET /api/memory/search", "Search the facts", search)
        .add("GET /api/memory/conversations", "Search past conversations", conversations)
        .add("GET /api/memory/config", "The memory settings", async |caller: Caller| Json(config(&caller)))
        .add("GET /api/memory/status", "The memory settings, profile and facts", status)
        .add("GET /api/memory/embedding", "The embedding model and its progress", embedding)
        .add("PUT /api/memory/embedding", "Turn the embedded model on or off", switch)
        .add("GET /api/threads/{thread_id}/runs/{run_id}/memory", "What was recalled for a run", recalled)
}

request! {
    struct Whose {
        agent_name: Option<String>,
    }

    struct Search {
        q: String,
        limit: Limit,
        agent_name: Option<String>,
    }

    struct Fields {
        content: Option<String>,
        category: Option<String>,
        confidence: Option<f64>,
    }

    struct Name {
        name: String,
    }

    struct Switch {
        local: bool,
    }
}

impl Whose {
    fn memory(&self, caller: &Caller) -> Result<Memory> {
        Ok(caller.memory(self.agent_name.as_deref())?)
    }
}

impl Fields {
    fn over(self, old: Fact) -> Fact {
        Fact {
            content: self.content.unwrap_or(old.content),
            category: self.category.filter(|category| !category.trim().is_empty()).unwrap_or(old.category),
            confidence: self.confidence.unwrap_or(old.confidence),
            ..old
        }
    }
}

async fn read(caller: Caller, Query(whose): Query<Whose>) -> Result<Json<Value>> {
    Ok(Json(whose.memory(&caller)?.export().await?))
}

async fn clear(caller: Caller, whose: Query<Whose>) -> Result<Json<Value>> {
    whose.0.memory(&caller)?.clear().await?;
    read(caller, whose).await
}

async fn import(caller: Caller, whose: Query<Whose>, Body(document): Body<Object>) -> Result<Json<Value>> {
    whose.0.memory(&caller)?.import(&document.into(), true).await?;
    read(caller, whose).await
}

async fn describe(
    caller: Caller,
    whose: Query<Whose>,
    Body(summaries): Body<BTreeMap<String, String>>,
) -> Result<Json<Value>> {
    whose.0.memory(&caller)?.describe(summaries).await?;
    read(caller, whose).await
}

async fn add(caller: Caller, whose: Query<Whose>, Body(fields): Body<Fields>) -> Result<Json<Value>> {
    whose.0.memory(&caller)?.add(fields.over(Fact::default())).await?;
    read(caller, whose).await
}

async fn change(
    caller: Caller,
    Path(id): Path<String>,
    whose: Query<Whose>,
    Body(fields): Body<Fields>,
) -> Result<Json<Value>> {
    whose.0.memory(&caller)?.change(&id, |old| fields.over(old)).await?;
    read(caller, whose).await
}

async fn forget(caller: Caller, Path(id): Path<String>, whose: Query<Whose>) -> Result<Json<Value>> {
    whose.0.memory(&caller)?.forget(&id).await?;
    read(caller, whose).await
}

async fn promote(
    caller: Caller,
    Path(id): Path<String>,
    whose: Query<Whose>,
    Body(skill): Body<Name>,
) -> Result<Json<Value>> {
    whose.0.memory(&caller)?.promote(&id, skill.name, caller.skills()).await?;
    read(caller, whose).await
}

async fn search(caller: Caller, Query(Search { q, limit, agent_name }): Query<Search>) -> Result<Json<Value>> {
    Ok(Json(json!({"facts": caller.memory(agent_name.as_deref())?.search(&q, limit.0 as usize).await?})))
}

async fn conversations(caller: Caller, Query(Search { q, limit, agent_name }): Query<Search>) -> Result<Json<Value>> {
    let found = caller.memory(agent_name.as_deref())?.search_conversations(&q, limit.0 as usize).await?;
    let passages = found
        .iter()
        .map(|said| json!({"thread_id": said.thread, "run_id": said.source, "at": said.at, "text": said.text}));
    Ok(Json(json!({"passages": passages.collect::<Value>()})))
}

fn config(caller: &Caller) -> Value {
    let settings = &caller.config().settings.memory;
    json!({
        "enabled": settings.enabled,
        "mode": settings.mode,
        "injection_enabled": settings.injection_enabled,
        // The queue is on disk, so shutting down waits for nothing.
        "shutdown_flush_timeout_seconds": 0,
        "manager_class": "sika",
        "backend_config": {
            "debounce_seconds": settings.debounce_seconds,
            "fact_confidence_threshold": settings.fact_confidence_threshold,
            "max_injection_tokens": settings.max_injection_tokens,
        },
    })
}

async fn status(caller: Caller, Query(whose): Query<Whose>) -> Result<Json<Value>> {
    Ok(Json(json!({"config": config(&caller), "data": whose.memory(&caller)?.export().await?})))
}

async fn embedding(caller: Caller) -> Result<Json<VectorStatus>> {
    Ok(Json(caller.vectors().status().await?))
}

async fn switch(Admin(admin): Admin, Body(Switch { local }): Body<Switch>) -> Result<Json<VectorStatus>> {
    admin.vectors().switch(local).await?;
    embedding(admin).await
}

async fn recalled(caller: Caller, Path(path): Path<RunPath>) -> Result<Json<Value>> {
    let entries = caller.store().run_entries(&path.find(&caller).await?.id).await?;
    let notes = entries.iter().filter_map(|entry| match &entry.event {
        Event::Note(note) if note.topic == TOPIC => Some(&note.text),
        _ => None,
    });
    let lines: Vec<&str> = notes.flat_map(|note| note.lines()).filter_map(|line| line.strip_prefix("- ")).collect();
    Ok(Json(json!({"recalled": lines})))
}
