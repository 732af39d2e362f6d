//! Threads and their state.

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use sika_core::ThreadId;
use sika_store::{ThreadQuery, ThreadStatus};

use crate::App;
use crate::error::{ApiError, Result};
use crate::extract::{Body, Path};
use crate::shapes::thread;
use crate::shapes::values::Values;

const MAX_METADATA_BYTES: usize = 64 << 10;
const MAX_PAGE: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NewThread {
    thread_id: Option<ThreadId>,
    assistant_id: Option<String>,
    metadata: Map<String, Value>,
    if_exists: IfExists,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum IfExists {
    Raise,
    #[default]
    DoNothing,
}

pub async fn create(State(app): State<App>, Body(mut new): Body<NewThread>) -> Result<Response> {
    new.metadata.extend(new.assistant_id.map(|id| ("assistant_id".into(), id.into())));
    let id = new.thread_id.unwrap_or_else(ThreadId::random);
    match app.harness.store().create_thread(id, bounded(new.metadata)?).await? {
        (record, true) => Ok(Json(thread::whole(&record, &Values::default())).into_response()),
        (record, false) if new.if_exists == IfExists::Raise => {
            Err(ApiError::conflict(format!("thread {} exists", record.id)))
        }
        (record, false) => read(State(app), Path(record.id)).await,
    }
}

pub async fn read(State(app): State<App>, Path(id): Path<ThreadId>) -> Result<Response> {
    let record = app.harness.store().thread(&id).await?;
    Ok(Json(thread::whole(&record, &Values::load(&app, &id, None).await?)).into_response())
}

pub async fn state(State(app): State<App>, Path(id): Path<ThreadId>) -> Result<Response> {
    let record = app.harness.store().thread(&id).await?;
    Ok(Json(thread::state(&record, &Values::load(&app, &id, None).await?)).into_response())
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Changes {
    metadata: Map<String, Value>,
}

pub async fn update(
    State(app): State<App>,
    Path(id): Path<ThreadId>,
    Body(changes): Body<Changes>,
) -> Result<Response> {
    let mut merged = app.harness.store().thread(&id).await?.metadata;
    merged.extend(changes.metadata.clone());
    bounded(merged)?;
    app.harness.store().update_thread(&id, changes.metadata).await?;
    read(State(app), Path(id)).await
}

pub async fn delete(State(app): State<App>, Path(id): Path<ThreadId>) -> Result<Json<Value>> {
    app.harness.delete_thread(&id).await?;
    Ok(Json(json!({"success": true, "message": format!("Deleted thread {id}")})))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    metadata: Map<String, Value>,
    status: Option<ThreadStatus>,
    limit: Option<usize>,
    offset: usize,
}

pub async fn search(State(app): State<App>, Body(search): Body<Search>) -> Result<Json<Value>> {
    let Search { metadata, status, limit, offset } = search;
    let limit = limit.unwrap_or(100);
    if limit > MAX_PAGE {
        return Err(ApiError::unprocessable(format!("`limit` is at most {MAX_PAGE}")));
    }
    let found = app.harness.store().threads(ThreadQuery { metadata, status, offset, limit }).await?;
    Ok(Json(found.iter().map(thread::brief).collect()))
}

/// Metadata is read with every listing, so it is kept small.
pub fn bounded(metadata: Map<String, Value>) -> Result<Map<String, Value>> {
    if serde_json::to_vec(&metadata).map_or(0, |json| json.len()) > MAX_METADATA_BYTES {
        return Err(ApiError::too_large(format!("`metadata` has at most {} KiB", MAX_METADATA_BYTES >> 10)));
    }
    Ok(metadata)
}
