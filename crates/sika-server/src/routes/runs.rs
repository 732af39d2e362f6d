//! Starting, following and stopping runs.

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_LOCATION;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use sika_core::{Outcome, RunId, ThreadId};
use sika_harness::{Cursor, Task};
use sika_store::{RunRecord, RunStatus, Signal};

use super::threads::bounded;
use crate::App;
use crate::error::{ApiError, Result};
use crate::extract::{Body, Path, Query};
use crate::shapes::run;
use crate::shapes::run_body::{Kept, RunBody, StreamMode};
use crate::shapes::values::Values;
use crate::stream::{self, CancelOnLeave};

const MAX_PAGE: u32 = 1000;

type RunPath = Path<(ThreadId, RunId)>;

async fn submit(app: &App, thread: ThreadId, mut body: RunBody) -> Result<RunRecord> {
    body.kept.metadata = bounded(body.kept.metadata)?;
    Ok(app.harness.submit(body.into_task(thread).await?).await?)
}

/// A run is only found through its own thread.
async fn find(app: &App, (thread, id): &(ThreadId, RunId)) -> Result<RunRecord> {
    let record = app.harness.store().run(id).await?;
    if record.thread == *thread { Ok(record) } else { Err(sika_store::StoreError::NoRun(id.clone()).into()) }
}

fn located(record: &RunRecord, response: impl IntoResponse) -> Response {
    ([(CONTENT_LOCATION, format!("/api/threads/{}/runs/{}", record.thread, record.id))], response).into_response()
}

pub async fn create(
    State(app): State<App>,
    Path(thread): Path<ThreadId>,
    Body(body): Body<RunBody>,
) -> Result<Response> {
    let record = submit(&app, thread, body).await?;
    Ok(located(&record, Json(run::record(&record))))
}

pub async fn create_and_stream(
    State(app): State<App>,
    Path(thread): Path<ThreadId>,
    Body(body): Body<RunBody>,
) -> Result<Response> {
    let (kept, cancels) = (body.kept.clone(), body.cancels_on_disconnect());
    let record = submit(&app, thread, body).await?;
    let guard = CancelOnLeave::new(&app, &record.id, cancels);
    Ok(located(&record, stream::respond(app, &record, &kept, None, guard)))
}

pub async fn create_and_wait(
    State(app): State<App>,
    Path(thread): Path<ThreadId>,
    Body(body): Body<RunBody>,
) -> Result<Response> {
    let cancels = body.cancels_on_disconnect();
    let record = submit(&app, thread, body).await?;
    let guard = CancelOnLeave::new(&app, &record.id, cancels);
    let response = final_values(&app, &record).await?;
    guard.disarm();
    Ok(located(&record, response))
}

pub async fn join(State(app): State<App>, Path(path): RunPath) -> Result<Response> {
    final_values(&app, &find(&app, &path).await?).await
}

/// The SDKs take a failure from a successful response, and raise it.
async fn final_values(app: &App, record: &RunRecord) -> Result<Response> {
    let mut follower = app.harness.follow(&record.id, Cursor::default());
    if let Some(failure) = run::failure(&follower.outcome().await?) {
        return Ok(Json(json!({"__error__": failure})).into_response());
    }
    let until = Some(follower.cursor().seq()).filter(|seq| *seq > 0);
    Ok(Json(Values::load(app, &record.thread, until).await?.view()).into_response())
}

pub async fn rejoin(State(app): State<App>, Path(path): RunPath, query: Query, headers: HeaderMap) -> Result<Response> {
    query.refuse(&["action"])?;
    let record = find(&app, &path).await?;
    let mut kept = Kept::of(&record);
    let modes = StreamMode::from_query(&query)?;
    if !modes.is_empty() {
        kept.stream_mode = modes;
    }
    let last_event = headers.get("last-event-id").and_then(|id| id.to_str().ok());
    let guard = CancelOnLeave::new(&app, &record.id, query.flag("cancel_on_disconnect"));
    Ok(located(&record, stream::respond(app, &record, &kept, last_event, guard)))
}

pub async fn read(State(app): State<App>, Path(path): RunPath) -> Result<Json<Value>> {
    Ok(Json(run::record(&find(&app, &path).await?)))
}

pub async fn list(State(app): State<App>, Path(thread): Path<ThreadId>, query: Query) -> Result<Json<Value>> {
    query.refuse(&["status", "select"])?;
    let (limit, offset) = (query.number("limit")?.unwrap_or(100), query.number("offset")?.unwrap_or(0));
    if limit > MAX_PAGE {
        return Err(ApiError::unprocessable(format!("`limit` is at most {MAX_PAGE}")));
    }
    Ok(Json(app.harness.store().runs(&thread, limit, offset).await?.iter().map(run::record).collect()))
}

pub async fn cancel(State(app): State<App>, Path(path): RunPath, query: Query) -> Result<StatusCode> {
    if let Some(action) = query.all("action").find(|action| *action != "interrupt") {
        return Err(ApiError::unprocessable(format!("the action `{action}` is not supported; use `interrupt`")));
    }
    signal(&app, &path, Signal::Cancel, query.flag("wait")).await
}

pub async fn pause(State(app): State<App>, Path(path): RunPath, query: Query) -> Result<StatusCode> {
    signal(&app, &path, Signal::Pause, query.flag("wait")).await
}

async fn signal(app: &App, path: &(ThreadId, RunId), signal: Signal, wait: bool) -> Result<StatusCode> {
    let id = find(app, path).await?.id;
    match app.harness.signal(&id, signal).await?.status {
        // Asking twice is no error.
        RunStatus::Pending | RunStatus::Running | RunStatus::Ended(Outcome::Cancelled) => {}
        RunStatus::Ended(Outcome::Paused) if signal == Signal::Pause => {}
        // Clients know this wording.
        RunStatus::Ended(_) => return Err(ApiError::conflict(format!("run {id} is not cancellable: it has ended"))),
    }
    if !wait {
        return Ok(StatusCode::ACCEPTED);
    }
    app.harness.follow(&id, Cursor::default()).outcome().await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resume {
    answer: Option<Value>,
}

/// Goes on from where the thread's latest run stopped, in a new run with the same options.
pub async fn resume(
    State(app): State<App>,
    Path(path): RunPath,
    Body(Resume { answer }): Body<Resume>,
) -> Result<Response> {
    let stopped = find(&app, &path).await?;
    if app.harness.store().runs(&stopped.thread, 1, 0).await?.first().is_none_or(|latest| latest.id != stopped.id) {
        return Err(ApiError::conflict("only a thread's latest run can be resumed"));
    }
    let mut task = Task::on(stopped.thread);
    (task.answer, task.request) = (answer, stopped.request);
    let record = app.harness.submit(task).await?;
    Ok(located(&record, Json(run::record(&record))))
}
