//! Downloading a thread's files. The agent wrote them, so none may run with this server's origin.

use std::io::SeekFrom;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Response};
use mime_guess::mime;
use sika_core::ThreadId;
use sika_sandbox::{FileError, USER_DATA};
use tokio::io::{AsyncReadExt, AsyncSeekExt};
use tokio_util::io::ReaderStream;

use super::uploads::blocking;
use crate::App;
use crate::error::{ApiError, Result};
use crate::extract::{Path, Query};
use crate::shapes::file::encode;

const CHUNK_BYTES: usize = 256 << 10;

pub async fn download(
    State(app): State<App>,
    Path((thread, path)): Path<(ThreadId, String)>,
    query: Query,
    request: HeaderMap,
) -> Result<Response> {
    let (files, path) = (app.harness.files(&thread), sika_sandbox::normalize(&format!("/{path}")));
    if !std::path::Path::new(&path).starts_with(USER_DATA) {
        return Err(ApiError::new(StatusCode::FORBIDDEN, format!("only files under {USER_DATA} are served")));
    }
    let mut headers = describe(&path, query.flag("download"));
    let open = move || {
        files
            .open(&path)
            .and_then(|file| Ok((file.metadata().map_err(|error| FileError::from_io(&path, error))?.len(), file)))
    };
    let (size, file) = blocking(open).await?;

    let ranges =
        request.get(header::RANGE).and_then(|range| http_range_header::parse_range_header(range.to_str().ok()?).ok());
    let (status, start, length) = match ranges.map(|ranges| ranges.validate(size)) {
        Some(Ok(ref ranges)) if let [range] = ranges.as_slice() => {
            headers.push((header::CONTENT_RANGE, format!("bytes {}-{}/{size}", range.start(), range.end())));
            (StatusCode::PARTIAL_CONTENT, *range.start(), range.end() + 1 - range.start())
        }
        Some(Err(_)) => {
            return Ok((StatusCode::RANGE_NOT_SATISFIABLE, [(header::CONTENT_RANGE, format!("bytes */{size}"))])
                .into_response());
        }
        _ => (StatusCode::OK, 0, size),
    };
    headers.push((header::CONTENT_LENGTH, length.to_string()));
    let mut file = tokio::fs::File::from_std(file);
    file.seek(SeekFrom::Start(start)).await.map_err(ApiError::internal)?;
    Ok((status, AppendHeaders(headers), Body::from_stream(ReaderStream::with_capacity(file.take(length), CHUNK_BYTES)))
        .into_response())
}

fn describe(path: &str, download: bool) -> Vec<(HeaderName, String)> {
    let kind = mime_guess::from_path(path).first_or_octet_stream();
    let can_run = kind.subtype() == mime::HTML || kind.subtype() == mime::XML || kind.suffix() == Some(mime::XML);
    let disposition = if download || can_run { "attachment" } else { "inline" };
    let charset = if kind.type_() == mime::TEXT { "; charset=utf-8" } else { "" };
    let mut headers = vec![
        (header::CONTENT_TYPE, format!("{kind}{charset}")),
        (
            header::CONTENT_DISPOSITION,
            format!("{disposition}; filename*=UTF-8''{}", encode(path.rsplit('/').next().unwrap_or(path))),
        ),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (header::ACCEPT_RANGES, "bytes".into()),
        (header::CACHE_CONTROL, "private, no-cache".into()),
    ];
    // Browsers show no PDF under this policy, and their viewers are sandboxes already.
    headers.extend((kind != mime::APPLICATION_PDF).then(|| (header::CONTENT_SECURITY_POLICY, "sandbox".into())));
    headers
}
