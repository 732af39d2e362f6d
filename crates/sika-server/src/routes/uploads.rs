//! The files that a user gives a thread. A request is kept whole or not at all.

use std::io::Write;

use axum::Json;
use axum::extract::multipart::{MultipartError, MultipartRejection};
use axum::extract::{Multipart, State};
use serde_json::{Value, json};
use sika_core::ThreadId;
use sika_sandbox::{FileError, UPLOADS};

use crate::App;
use crate::error::{ApiError, Result};
use crate::extract::{Path, patiently};
use crate::shapes::file;

pub async fn add(
    State(app): State<App>,
    Path(thread): Path<ThreadId>,
    multipart: std::result::Result<Multipart, MultipartRejection>,
) -> Result<Json<Value>> {
    let mut multipart =
        multipart.map_err(|_| ApiError::bad_request("send the files as multipart/form-data, under `files`"))?;
    let (limits, files) = (&app.harness.config().settings.uploads, app.harness.files(&thread));
    let malformed =
        |error: MultipartError| ApiError::bad_request(format!("the upload is malformed: {}", error.body_text()));
    let (mut staged, mut total) = (Vec::new(), 0);
    while let Some(mut field) = patiently(multipart.next_field()).await?.map_err(malformed)? {
        let name = field.file_name().filter(|name| !name.is_empty()).map(str::to_owned);
        let name = name.ok_or_else(|| ApiError::bad_request("each part must be a file with a name"))?;
        if staged.len() == limits.max_files {
            return Err(ApiError::too_large(format!("one upload has at most {} files", limits.max_files)));
        }
        let (files, mut size) = (files.clone(), 0);
        let mut upload = blocking(move || files.begin_upload()).await?;
        while let Some(chunk) = patiently(field.chunk()).await?.map_err(malformed)? {
            (size, total) = (size + chunk.len() as u64, total + chunk.len() as u64);
            if size > limits.max_file_size {
                return Err(ApiError::too_large(format!(
                    "{name} is over the limit of {} bytes a file",
                    limits.max_file_size
                )));
            } else if total > limits.max_total_size {
                return Err(ApiError::too_large(format!("one upload has at most {} bytes", limits.max_total_size)));
            }
            upload = blocking(move || {
                upload.write_all(&chunk).map(|()| upload).map_err(|error| FileError::from_io(UPLOADS, error))
            })
            .await?;
        }
        staged.push((upload, name));
    }
    if staged.is_empty() {
        return Err(ApiError::bad_request("the upload holds no file"));
    }
    let keep = move || {
        staged.into_iter().map(|(upload, name)| Ok(file::record(&thread, &upload.keep(&name)?, Some(&name)))).collect()
    };
    let kept: Vec<Value> = blocking(keep).await?;
    Ok(Json(
        json!({"success": true, "message": format!("Uploaded {} file(s)", kept.len()), "files": kept, "skipped_files": []}),
    ))
}

pub async fn limits(State(app): State<App>, Path(_): Path<ThreadId>) -> Json<Value> {
    let limits = &app.harness.config().settings.uploads;
    Json(
        json!({"max_files": limits.max_files, "max_file_size": limits.max_file_size, "max_total_size": limits.max_total_size}),
    )
}

pub async fn list(State(app): State<App>, Path(thread): Path<ThreadId>) -> Result<Json<Value>> {
    let files = app.harness.files(&thread);
    let files: Vec<Value> =
        blocking(move || files.list(UPLOADS)).await?.iter().map(|info| file::record(&thread, info, None)).collect();
    Ok(Json(json!({"count": files.len(), "files": files})))
}

pub async fn remove(State(app): State<App>, Path((thread, name)): Path<(ThreadId, String)>) -> Result<Json<Value>> {
    if name.contains('/') || name == "." || name == ".." {
        return Err(ApiError::bad_request("give the file's name, not a path"));
    }
    let (files, path) = (app.harness.files(&thread), format!("{UPLOADS}/{name}"));
    blocking(move || files.remove(&path)).await?;
    Ok(Json(json!({"success": true, "message": format!("Deleted {name}")})))
}

pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> std::result::Result<T, FileError> + Send + 'static,
) -> Result<T> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(ApiError::internal)??)
}
