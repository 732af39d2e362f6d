//! Editing, regenerating and forking at any turn, and what each turn did to the files.

use std::sync::Arc;

use axum::Json;
use jiff::Timestamp;
use serde_json::{Value, json};
use sika_core::{Entry, Event, Part, RunId, Seq, ThreadId, UserMessage};
use sika_store::{NewThread, PINNED};

use super::blocking;
use super::runs::RunPath;
use crate::auth::Caller;
use crate::error::{ApiError, Result};
use crate::extract::{Body, Path, Query, object, request};
use crate::openapi::Routes;
use crate::shapes::checkpoint::{self, Checkpoint};
use crate::shapes::thread::Thread;
use crate::shapes::{changes, input, message};

const MAX_BRANCHES_LISTED: usize = 200;

pub fn routes(routes: Routes) -> Routes {
    routes
        .add(
            "POST /api/threads/{thread_id}/runs/regenerate/prepare",
            "The run body that plays a turn again",
            regenerate,
        )
        .add(
            "POST /api/threads/{thread_id}/runs/edit-regenerate/prepare",
            "The run body that plays a turn with other words",
            edit,
        )
        .add("POST /api/threads/{thread_id}/branches", "Fork a new thread at a turn, with its files", fork)
        .add("GET /api/threads/{thread_id}/branches", "The ends of the branches that going back has left", branches)
        .add("POST /api/threads/{thread_id}/copy", "Copy a thread with its files", copy)
        .add(
            "GET /api/threads/{thread_id}/runs/{run_id}/workspace-changes",
            "What a run did to the files",
            workspace_changes,
        )
}

request! {
    struct Regeneration {
        message_id: String,
    }

    struct Edit {
        human_message_id: String,
        replacement_text: String,
    }

    struct Fork {
        message_id: String,
        /// The whole turn of `message_id` is taken.
        #[serde(rename = "message_ids")]
        _message_ids: Vec<String>,
        title: Option<String>,
    }

    struct Detail {
        include_files: Option<bool>,
        include_diff: Option<bool>,
    }
}

/// A message from the user, and all that followed until the next.
struct Turn {
    request: Arc<UserMessage>,
    before: Seq,
    end: Seq,
    run: Option<RunId>,
    message_ids: Vec<String>,
}

#[derive(Default)]
struct Search {
    end: Option<Seq>,
    message_ids: Vec<String>,
    found: Option<Turn>,
}

impl Search {
    /// Takes entries from the last to the first, and says whether it wants more.
    fn take(&mut self, wanted: &str, entry: Entry) -> bool {
        let end = *self.end.get_or_insert(entry.seq);
        self.message_ids.extend(message::of(&entry).map(|message| message.id.into()));
        match entry.event {
            Event::User(request) if self.message_ids.iter().any(|id| id == wanted) => {
                let message_ids = self.message_ids.drain(..).rev().collect();
                self.found = Some(Turn { request, before: entry.parent, end, run: entry.run, message_ids });
            }
            Event::User(_) => *self = Self::default(),
            Event::RunStarted if self.message_ids.is_empty() => self.end = None,
            _ => {}
        }
        self.found.is_none()
    }
}

async fn turn_of(caller: &Caller, thread: &ThreadId, message: String) -> Result<Turn> {
    let search =
        caller.store().fold_back(thread, None, Search::default(), move |search, entry| search.take(&message, entry));
    search.await?.found.ok_or_else(|| ApiError::not_found("the thread has no such message"))
}

fn replay(thread: &ThreadId, turn: &Turn, request: &UserMessage, kind: &str) -> Value {
    json!({
        "input": {"messages": [message::human(request)]},
        "checkpoint": Checkpoint::new(thread, turn.before),
        "metadata": {"replay_kind": kind, "regenerate_from_run_id": turn.run},
        "target_run_id": turn.run,
        "source_message_ids": turn.message_ids,
    })
}

async fn regenerate(
    caller: Caller,
    Path(thread): Path<ThreadId>,
    Body(which): Body<Regeneration>,
) -> Result<Json<Value>> {
    let turn = turn_of(&caller, &thread, which.message_id).await?;
    Ok(Json(replay(&thread, &turn, &turn.request, "regenerate")))
}

async fn edit(caller: Caller, Path(thread): Path<ThreadId>, Body(edit): Body<Edit>) -> Result<Json<Value>> {
    let turn = turn_of(&caller, &thread, edit.human_message_id).await?;
    if edit.replacement_text.trim().is_empty() {
        return Err(ApiError::unprocessable("`replacement_text` is empty"));
    }
    let mut request = UserMessage { labels: turn.request.labels.clone(), ..UserMessage::new(edit.replacement_text) };
    request.parts.extend(turn.request.parts.iter().filter(|part| matches!(part, Part::Image(_))).cloned());
    let mut prepared = replay(&thread, &turn, &request, "edit");
    prepared["replacement_human_message_id"] = request.id.into();
    Ok(Json(prepared))
}

async fn like(caller: &Caller, thread: &ThreadId) -> Result<NewThread> {
    let mut metadata = caller.store().thread(thread).await?.metadata;
    metadata.shift_remove(PINNED);
    Ok(NewThread { metadata, ..NewThread::default() })
}

async fn fork(caller: Caller, Path(thread): Path<ThreadId>, Body(fork): Body<Fork>) -> Result<Json<Value>> {
    let title = fork.title.as_deref().map(input::title).transpose()?;
    caller.record_files(&thread).await?;
    let (end, mut new) = (turn_of(&caller, &thread, fork.message_id.clone()).await?.end, like(&caller, &thread).await?);
    new.metadata.extend(object(&json!({
        "deerflow_branch": true,
        "branch_parent_thread_id": thread,
        "branch_parent_checkpoint_id": checkpoint::id(end),
        "branch_parent_message_id": fork.message_id,
    })));
    let made = caller.fork(&thread, Some(end), new).await?;
    caller.store().annotate(&made.id, None, title.into_iter().collect()).await?;
    Ok(Json(json!({
        "thread_id": made.id,
        "parent_thread_id": thread,
        "parent_checkpoint_id": checkpoint::id(end),
        "branched_from_message_id": fork.message_id,
        "workspace_clone_mode": "as_of_turn",
        "history_seed_mode": "seeded",
    })))
}

async fn copy(caller: Caller, Path(thread): Path<ThreadId>) -> Result<Json<Thread>> {
    let made = caller.fork(&thread, None, like(&caller, &thread).await?).await?;
    super::threads::whole(&caller, made).await
}

async fn branches(caller: Caller, Path(thread): Path<ThreadId>) -> Result<Json<Vec<Value>>> {
    let mut rows = Vec::new();
    for (place, tip) in caller.store().tips(&thread).await?.into_iter().take(MAX_BRANCHES_LISTED).enumerate() {
        let last_request = |found: &mut Option<(String, Timestamp)>, entry: Entry| {
            if let Event::User(request) = &entry.event {
                *found = Some((request.text().chars().take(200).collect(), entry.at));
            }
            found.is_none()
        };
        let (text, at) = caller.store().fold_back(&thread, Some(tip), None, last_request).await?.unzip();
        rows.push(json!({"checkpoint_id": checkpoint::id(tip), "current": place == 0, "last_request": text, "created_at": at}));
    }
    Ok(Json(rows))
}

async fn workspace_changes(
    caller: Caller,
    Path(path): Path<RunPath>,
    Query(detail): Query<Detail>,
) -> Result<Json<Value>> {
    let run = path.find(&caller).await?;
    let entries = caller.store().run_entries(&run.id).await?.into_iter();
    let changed: Vec<_> = entries
        .flat_map(|entry| if let Event::Snapshot(changes) = entry.event { changes } else { Vec::new() })
        .collect();
    let (files, with_files, with_diff) =
        (caller.files(&run.thread).await?, detail.include_files != Some(false), detail.include_diff != Some(false));
    blocking(move || Ok::<_, ApiError>(Json(changes::report(&files, &changed, with_files, with_diff)))).await
}
