//! A file in a listing. Only the path that the agent sees is shown.

use std::time::UNIX_EPOCH;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sika_core::ThreadId;
use sika_sandbox::FileInfo;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub fn encode(segment: &str) -> String {
    utf8_percent_encode(segment, RESERVED).to_string()
}

/// `given_name` is what the client called it, if it was just uploaded.
pub fn record(thread: &ThreadId, file: &FileInfo, given_name: Option<&str>) -> Value {
    let name = file.path.rsplit('/').next().unwrap_or_default();
    let url: Vec<String> = file.path.split('/').map(encode).collect();
    json!({
        "filename": name,
        "original_filename": given_name.filter(|given| *given != name),
        "extension": name.rfind('.').map_or("", |dot| &name[dot..]),
        "size": file.size,
        "modified": file.modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64(),
        "path": file.path,
        "virtual_path": file.path,
        "artifact_url": format!("/api/threads/{thread}/artifacts{}", url.join("/")),
    })
}
