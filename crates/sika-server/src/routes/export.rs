//! A thread as a file to keep.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use sika_core::{Entry, ThreadId};
use sika_store::ThreadRecord;

use crate::auth::Caller;
use crate::error::Result;
use crate::extract::{Path, Query, request};
use crate::openapi::Routes;
use crate::shapes::{file, message};

/// Even in Chinese, this many fit a file's name.
const MAX_NAME_CHARS: usize = 60;

pub fn routes(routes: Routes) -> Routes {
    routes.add("GET /api/threads/{thread_id}/export", "Download a thread as Markdown or JSON", export)
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Markdown,
    Json,
}

request! {
    struct Wanted {
        format: Format,
    }
}

async fn export(caller: Caller, Path(id): Path<ThreadId>, Query(wanted): Query<Wanted>) -> Result<Response> {
    let thread = caller.store().thread(&id).await?;
    let (extension, kind, content) = match wanted.format {
        Format::Markdown => ("md", "text/markdown; charset=utf-8", caller.markdown(&id).await?),
        Format::Json => ("json", "application/json", format!("{:#}\n", document(&caller, &thread).await?)),
    };
    let headers = [
        (header::CONTENT_TYPE, kind.into()),
        (
            header::CONTENT_DISPOSITION,
            format!("attachment; filename*=UTF-8''{}.{extension}", file::encode(&name(&thread))),
        ),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
    ];
    Ok((headers, content).into_response())
}

async fn document(caller: &Caller, thread: &ThreadRecord) -> Result<Value> {
    let add = |messages: &mut Vec<Value>, entry: &Entry| messages.extend(message::of(entry).map(|one| json!(one)));
    let messages = caller.store().fold(&thread.id, None, Vec::new(), add).await?;
    let (artifacts, usage) = caller.state(&thread.id, |state| (json!(state.presented()), state.usage())).await?;
    let mut document = json!({
        "thread_id": thread.id,
        "title": thread.title,
        "created_at": thread.created_at,
        "usage": usage,
        "artifacts": artifacts,
    });
    document["messages"] = messages.into();
    Ok(document)
}

/// The title's words, which any system takes as a file's name.
fn name(thread: &ThreadRecord) -> String {
    let title: String = thread.title.as_deref().unwrap_or_default().chars().take(MAX_NAME_CHARS).collect();
    let words: Vec<&str> = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { thread.id.to_string() } else { words.join("-") }
}
