//! What a server hands back, as text and files.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub pieces: Vec<Piece>,
    pub failed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(String),
    /// A resource's content, or with no `uri` a picture or a sound.
    File {
        uri: Option<String>,
        media_type: String,
        bytes: Vec<u8>,
    },
}

impl Reply {
    pub(crate) fn of(pieces: impl IntoIterator<Item = impl Into<Piece>>) -> Self {
        Self { pieces: pieces.into_iter().map(Into::into).collect(), failed: false }
    }

    /// All that can be read as text.
    pub fn text(&self) -> String {
        let texts = self.pieces.iter().filter_map(|piece| match piece {
            Piece::Text(text) => Some(text.as_str()),
            Piece::File { uri, bytes, .. } => uri.as_ref().and(str::from_utf8(bytes).ok()),
        });
        texts.collect::<Vec<_>>().join("\n\n")
    }
}

impl From<CallToolResult> for Reply {
    fn from(result: CallToolResult) -> Self {
        let has_text = result.content.iter().any(|block| matches!(block, ContentBlock::Text(_)));
        let mut reply = Self { failed: result.is_error == Some(true), ..Self::of(result.content) };
        // Where there is text, it is meant to say the same.
        reply.pieces.extend(result.structured_content.filter(|_| !has_text).map(|data| Piece::Text(data.to_string())));
        reply
    }
}

impl From<ContentBlock> for Piece {
    fn from(block: ContentBlock) -> Self {
        match block {
            ContentBlock::Text(text) => Self::Text(text.text),
            ContentBlock::Image(image) => decoded(None, image.mime_type, &image.data),
            ContentBlock::Audio(audio) => decoded(None, audio.mime_type, &audio.data),
            ContentBlock::Resource(embedded) => embedded.resource.into(),
            ContentBlock::ResourceLink(link) => Self::Text(listed(&link.uri, &link.name, link.description)),
            _ => unknown(),
        }
    }
}

impl From<ResourceContents> for Piece {
    fn from(contents: ResourceContents) -> Self {
        match contents {
            ResourceContents::TextResourceContents { uri, mime_type, text, .. } => {
                Self::File { uri: Some(uri), media_type: mime_type.unwrap_or("text/plain".into()), bytes: text.into() }
            }
            ResourceContents::BlobResourceContents { uri, mime_type, blob, .. } => {
                decoded(Some(uri), mime_type.unwrap_or("application/octet-stream".into()), &blob)
            }
            _ => unknown(),
        }
    }
}

/// A resource as a line of a list.
pub(crate) fn listed(uri: &str, name: &str, description: Option<String>) -> String {
    format!("Resource {uri} ({name}) {}", description.unwrap_or_default()).trim_end().into()
}

fn decoded(uri: Option<String>, media_type: String, data: &str) -> Piece {
    match BASE64_STANDARD.decode(data.replace(['\r', '\n'], "")) {
        Ok(bytes) => Piece::File { uri, media_type, bytes },
        Err(_) => Piece::Text(format!("[The server sent {media_type} that is not valid base64.]")),
    }
}

fn unknown() -> Piece {
    Piece::Text("[The server sent a kind of content that Sika does not know.]".into())
}
