//! What is exported: Markdown, and the pictures that it names.

use std::collections::BTreeMap;
use std::ops::Range;

use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, Tag};
use serde::{Deserialize, Serialize};

use crate::{Error, markdown};

pub const MAX_MARKDOWN_BYTES: u64 = 8 << 20;
/// For all pictures together.
pub const MAX_PICTURE_BYTES: u64 = 200 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    pub(crate) markdown: String,
    /// By the address that the Markdown gives: where it is in `bytes`, or why it is not.
    pub(crate) pictures: BTreeMap<String, Result<Range<usize>, String>>,
    #[serde(skip)]
    pub(crate) bytes: Vec<u8>,
}

impl Source {
    /// `read` is given the path of each picture, and decides which may be read.
    pub fn new(markdown: &str, read: impl Fn(&str) -> Result<Vec<u8>, String>) -> Result<Self, Error> {
        if markdown.len() as u64 > MAX_MARKDOWN_BYTES {
            return Err(Error::TooLarge(format!("the source is over {} MiB", MAX_MARKDOWN_BYTES >> 20)));
        }
        let mut source = Self { markdown: markdown::tidy(markdown), pictures: BTreeMap::new(), bytes: Vec::new() };
        if source.markdown.trim().is_empty() {
            return Err(Error::Empty);
        }
        for event in markdown::events(&source.markdown) {
            let Event::Start(Tag::Image { dest_url, .. }) = event else { continue };
            source.pictures.entry(dest_url.to_string()).or_insert_with(|| {
                let start = source.bytes.len();
                source.bytes.extend(load(&dest_url, &read)?);
                Ok(start..source.bytes.len())
            });
            if source.bytes.len() as u64 > MAX_PICTURE_BYTES {
                return Err(Error::TooLarge(format!("the pictures are over {} MiB", MAX_PICTURE_BYTES >> 20)));
            }
        }
        Ok(source)
    }

    pub(crate) fn picture(&self, address: &str) -> Result<&[u8], String> {
        let found = self.pictures.get(address).ok_or("it was not read")?;
        Ok(&self.bytes[found.clone()?])
    }
}

fn load(address: &str, read: impl Fn(&str) -> Result<Vec<u8>, String>) -> Result<Vec<u8>, String> {
    use base64::prelude::*;
    if let Some((_, data)) = address.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
        BASE64_STANDARD.decode(data).map_err(|error| error.to_string())
    } else if address.contains("://") {
        Err("nothing is fetched; save it beside the source".into())
    } else {
        read(&percent_decode_str(address).decode_utf8_lossy())
    }
}
