//! Where a run's time went, and what each of its model calls sent.

use axum::Json;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use sika_core::{Event, Seq, ThreadId};

use super::runs::RunPath;
use crate::auth::Caller;
use crate::error::{ApiError, Result};
use crate::extract::Path;
use crate::openapi::Routes;
use crate::shapes::timeline::Timeline;

pub fn routes(routes: Routes) -> Routes {
    routes
        .add(
            "GET /api/threads/{thread_id}/runs/{run_id}/timeline",
            "A run's time, with a lane for each agent",
            timeline,
        )
        .add("GET /api/threads/{thread_id}/requests/{seq}", "The request behind the reply at this entry", request)
}

#[derive(Serialize, JsonSchema)]
struct SentRequest {
    model: String,
    /// Shown to admins only.
    url: Option<String>,
    #[schemars(with = "Value")]
    body: Box<RawValue>,
    /// False if the config, the agent or Sika has since changed in a way that alters it.
    exact: bool,
}

async fn timeline(caller: Caller, Path(path): Path<RunPath>) -> Result<Json<Timeline>> {
    let run = path.find(&caller).await?;
    let entries = caller.store().run_entries(&run.id).await?;
    let mut timeline = Timeline::new(&run, &entries);
    for entry in &entries {
        if let Event::Delegated(child) = &entry.event {
            timeline.add_child(child, entry.at, &caller.store().run_entries(&child.run).await?);
        }
    }
    Ok(Json(timeline))
}

async fn request(caller: Caller, Path((thread, seq)): Path<(ThreadId, Seq)>) -> Result<Json<SentRequest>> {
    let past = caller.request_behind(&thread, seq).await?;
    Ok(Json(SentRequest {
        model: past.model,
        url: caller.is_admin.then_some(past.wire.url),
        body: RawValue::from_string(past.wire.body).map_err(ApiError::internal)?,
        exact: past.is_exact,
    }))
}
