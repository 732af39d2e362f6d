//! Turns one Markdown source into a PDF, a Word file, a web page, LaTeX, slides or a podcast.
//!
//! The source is parsed once into a document that holds no markup, and each format writes that out,
//! so text stays text. Rendering runs in a child process under [`Limits`]. This crate opens no file
//! that a source names: the caller hands over the pictures. What cannot be shown gives a warning.

mod document;
mod error;
mod format;
mod html;
mod latex;
mod markdown;
mod math;
mod office;
mod pdf;
mod picture;
mod podcast;
mod render;
mod source;
mod table;
mod theme;
mod xml;

pub use error::Error;
pub use format::Format;
pub use podcast::{Speech, SpeechConfig};
pub use render::{Exported, export};
pub use sika_child::Limits;
pub use source::{MAX_MARKDOWN_BYTES, MAX_PICTURE_BYTES, Source};
