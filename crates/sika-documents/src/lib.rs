//! Turns documents into Markdown.
//!
//! Parsers run in a child process under [`Limits`], so a file that makes one hang, panic or balloon
//! costs an [`Error`] and nothing else. What cannot be read is said, never silently left out.

mod cache;
mod child;
mod document;
mod encoding;
mod error;
mod formats;
mod source;

pub use cache::Converter;
pub use child::{Limits, convert};
pub use document::{Document, Line, Place};
pub use encoding::Sample;
pub use error::Error;
pub use formats::html::html_to_markdown;
pub use source::{HEAD_BYTES, Kind, MAX_BYTES, Source};
