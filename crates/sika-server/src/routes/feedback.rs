//! What a user thought of a run. Only its owner sees a run, so each has one rating at most.

use axum::Json;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::done;
use super::runs::RunPath;
use crate::auth::Caller;
use crate::error::{ApiError, Result};
use crate::extract::{Body, Path, request};
use crate::openapi::Routes;

const MAX_TEXT_BYTES: usize = 16 << 10;

pub fn routes(routes: Routes) -> Routes {
    routes
        .add("PUT /api/threads/{thread_id}/runs/{run_id}/feedback", "Rate a run", rate)
        .add("POST /api/threads/{thread_id}/runs/{run_id}/feedback", "Rate a run", rate)
        .add("GET /api/threads/{thread_id}/runs/{run_id}/feedback", "List a run's ratings", list)
        .add("GET /api/runs/{run_id}/feedback", "List a run's ratings", list)
        .add("GET /api/threads/{thread_id}/runs/{run_id}/feedback/stats", "Count a run's ratings", count)
        .add("DELETE /api/threads/{thread_id}/runs/{run_id}/feedback", "Withdraw the rating", withdraw)
        .add("DELETE /api/threads/{thread_id}/runs/{run_id}/feedback/{feedback_id}", "Withdraw a rating", withdraw)
}

request! {
    struct Rating {
        /// 1 or -1.
        rating: i64,
        comment: Option<String>,
        message_id: Option<String>,
    }
}

#[derive(serde::Deserialize)]
struct Named {
    feedback_id: Option<String>,
}

async fn rate(
    caller: Caller,
    Path(path): Path<RunPath>,
    Body(Rating { rating, comment, message_id }): Body<Rating>,
) -> Result<Json<Value>> {
    let run = path.find(&caller).await?;
    if !matches!(rating, 1 | -1) || comment.iter().chain(&message_id).any(|text| text.len() > MAX_TEXT_BYTES) {
        return Err(ApiError::bad_request(format!(
            "`rating` is 1 or -1, and `comment` has up to {MAX_TEXT_BYTES} bytes"
        )));
    }
    let feedback = json!({
        "feedback_id": sika_core::new_id(),
        "run_id": run.id,
        "thread_id": run.thread,
        "user_id": run.owner,
        "message_id": message_id,
        "rating": rating,
        "comment": comment,
        "created_at": Timestamp::now(),
    });
    caller.store().set_feedback(&run.id, Some(feedback.clone())).await?;
    Ok(Json(feedback))
}

async fn list(caller: Caller, Path(path): Path<RunPath>) -> Result<Json<Vec<Value>>> {
    Ok(Json(path.find(&caller).await?.feedback.into_iter().collect()))
}

async fn count(caller: Caller, Path(path): Path<RunPath>) -> Result<Json<Value>> {
    let run = path.find(&caller).await?;
    let count = |rating: i64| run.feedback.iter().filter(|feedback| feedback["rating"] == rating).count();
    Ok(Json(json!({"run_id": run.id, "total": count(1) + count(-1), "positive": count(1), "negative": count(-1)})))
}

async fn withdraw(caller: Caller, Path(path): Path<RunPath>, Path(named): Path<Named>) -> Result<Json<Value>> {
    let run = path.find(&caller).await?;
    if !run.feedback.is_some_and(|feedback| named.feedback_id.is_none_or(|id| feedback["feedback_id"] == id)) {
        return Err(ApiError::not_found("there is no such rating"));
    }
    caller.store().set_feedback(&run.id, None).await?;
    Ok(done("The rating is withdrawn".into()))
}
