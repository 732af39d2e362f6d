//! Exporting one of a thread's Markdown files.

use axum::Json;
use axum::http::StatusCode;
use serde_json::{Value, json};
use sika_core::ThreadId;
use sika_harness::ExportError;

use super::blocking;
use crate::auth::Caller;
use crate::error::{ApiError, Result};
use crate::extract::{Body, Path, request};
use crate::openapi::Routes;

pub fn routes(routes: Routes) -> Routes {
    routes.add("POST /api/threads/{thread_id}/deliverables", "Export a Markdown file, to a new file beside it", export)
}

request! {
    struct NewDeliverable {
        path: String,
        /// pdf, docx, html, tex, pptx, or wav for a podcast.
        format: String,
    }
}

async fn export(caller: Caller, Path(thread): Path<ThreadId>, Body(new): Body<NewDeliverable>) -> Result<Json<Value>> {
    let files = caller.files(&thread).await?;
    if !new.format.chars().all(|c| c.is_ascii_alphabetic()) {
        return Err(ApiError::unprocessable(ExportError::UnknownFormat(new.format).to_string()));
    }
    let stem = std::path::Path::new(&new.path).with_extension("").display().to_string();
    // A file of that name may be the agent's own work, or the user's.
    let names = (1..)
        .map(move |copy| format!("{stem}{}.{}", if copy > 1 { format!("-{copy}") } else { String::new() }, new.format));
    let taken = files.clone();
    let output = blocking(move || Ok::<_, ApiError>(names.into_iter().find(|name| taken.info(name).is_err()))).await?;
    let written =
        caller.exporter().in_thread(&files, &new.path, &output.unwrap_or_default()).await.map_err(|error| {
            let status = match error {
                ExportError::Crashed(_) => StatusCode::INTERNAL_SERVER_ERROR,
                ExportError::Speech(_) => StatusCode::BAD_GATEWAY,
                _ => StatusCode::UNPROCESSABLE_ENTITY,
            };
            ApiError::new(status, error.to_string())
        })?;
    caller.record_files(&thread).await?;
    Ok(Json(json!({"paths": written.paths, "warnings": written.warnings})))
}
