//! Files that come with a task, and those that it hands back as resources.

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::model::{ContentBlock, Resource, ResourceContents};
use schemars::JsonSchema;
use serde::Deserialize;
use sika_core::ThreadId;
use sika_harness::Harness;
use sika_sandbox::{FileError, ThreadFiles};

use crate::error::{ApiError, Result};
use crate::routes::blocking;

const SCHEME: &str = "sika://tasks/";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
/// Some clients show an attached file to their model whole, so larger ones come as links.
const MAX_ATTACHED_BYTES: u64 = 64 << 10;
const MAX_READ_BYTES: u64 = 45 << 20;

#[derive(Deserialize, JsonSchema)]
pub struct Given {
    name: String,
    text: Option<String>,
    /// For a file that is not text
    base64: Option<String>,
}

pub async fn upload(harness: &Harness, thread: &ThreadId, given: Vec<Given>) -> Result<()> {
    let limits = harness.config().settings.uploads.clone();
    let decode = |Given { name, text, base64 }| match (text, base64.map(|data| BASE64_STANDARD.decode(data))) {
        (Some(text), None) => Ok((name, text.into_bytes())),
        (None, Some(Ok(bytes))) => Ok((name, bytes)),
        _ => Err(ApiError::unprocessable(format!("{name:.80} needs either `text` or valid `base64`"))),
    };
    let given: Vec<(String, Vec<u8>)> = given.into_iter().map(decode).collect::<Result<_>>()?;
    let sizes = given.iter().map(|(_, bytes)| bytes.len() as u64);
    if given.len() > limits.max_files
        || sizes.clone().max() > Some(limits.max_file_size)
        || sizes.sum::<u64>() > limits.max_total_size
    {
        let (files, each, all) = (limits.max_files, limits.max_file_size, limits.max_total_size);
        return Err(ApiError::too_large(format!("a task takes {files} files, of {each} bytes each and {all} in all")));
    } else if given.is_empty() {
        return Ok(());
    }
    harness.store().create_thread(thread.clone(), Default::default()).await?;
    let files = harness.files(thread).await?;
    let keep = move |(name, bytes): (String, Vec<u8>)| -> Result<()> {
        let mut upload = files.begin_upload()?;
        upload.write_all(&bytes).map_err(ApiError::internal)?;
        Ok(upload.keep(&name).map(drop)?)
    };
    blocking(move || given.into_iter().try_for_each(keep)).await?;
    Ok(harness.record_files(thread).await?)
}

pub fn uri(thread: &ThreadId, path: &str) -> String {
    format!("{SCHEME}{thread}{}", utf8_percent_encode(path, ESCAPED))
}

/// The files themselves while there is room, and links to the rest.
pub async fn attach(harness: &Harness, thread: &ThreadId, paths: Vec<String>) -> Result<Vec<ContentBlock>> {
    let (files, thread, mut room) = (harness.files(thread).await?, thread.clone(), MAX_ATTACHED_BYTES);
    let block = move |path: String| {
        let (uri, size) = (uri(&thread, &path), files.info(&path).ok()?.size);
        if let Some(left) = room.checked_sub(size) {
            room = left;
            return contents(&files, &path, uri).ok().map(ContentBlock::resource);
        }
        let link = Resource::new(uri, path.rsplit('/').next()?).with_size(size).with_mime_type(media_type(&path));
        Some(ContentBlock::resource_link(link))
    };
    blocking(move || Ok::<_, ApiError>(paths.into_iter().filter_map(block).collect())).await
}

pub async fn read(harness: &Harness, uri: String) -> Result<ResourceContents> {
    let parts = uri.strip_prefix(SCHEME).and_then(|rest| rest.split_once('/'));
    let parts =
        parts.and_then(|(thread, path)| Some((thread.parse().ok()?, percent_decode_str(path).decode_utf8().ok()?)));
    let (thread, path) = parts.ok_or_else(|| ApiError::not_found("that is not the URI of a task's file"))?;
    let (files, path) = (harness.files(&thread).await?, format!("/{path}"));
    blocking(move || contents(&files, &path, uri)).await
}

fn contents(files: &ThreadFiles, path: &str, uri: String) -> std::result::Result<ResourceContents, FileError> {
    let contents = match String::from_utf8(files.read(path, MAX_READ_BYTES)?) {
        Ok(text) => ResourceContents::text(text, uri),
        Err(binary) => ResourceContents::blob(BASE64_STANDARD.encode(binary.as_bytes()), uri),
    };
    Ok(contents.with_mime_type(media_type(path)))
}

fn media_type(path: &str) -> String {
    mime_guess::from_path(path).first_or_octet_stream().to_string()
}
