//! The formats, which go by their files' extensions.

use serde::{Deserialize, Serialize};

use crate::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    Pdf,
    Docx,
    Html,
    Latex,
    Pptx,
    Podcast,
}

impl Format {
    pub fn of_file(name: &str) -> Result<Self, Error> {
        Ok(match name.rsplit_once('.').unwrap_or_default().1.to_lowercase().as_str() {
            "pdf" => Self::Pdf,
            "docx" => Self::Docx,
            "html" | "htm" => Self::Html,
            "tex" => Self::Latex,
            "pptx" => Self::Pptx,
            "wav" => Self::Podcast,
            _ => return Err(Error::UnknownFormat(name.into())),
        })
    }
}
