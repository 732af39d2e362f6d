//! Why a file gave no Markdown. Each message reads on after the file's name, and says what to do.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::MAX_BYTES;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Error {
    #[error(
        "it is binary (it has NUL bytes), and not a PDF, Word, PowerPoint, Excel, OpenDocument, RTF or EPUB file. If it is meant to be \
         text, save it as UTF-8"
    )]
    Unsupported,
    #[error("it is protected by a password. Save a copy without one")]
    Encrypted,
    #[error("it has no text: it is blank, or holds only a scan, pictures or scripts. Reading a scan takes OCR")]
    NoText,
    #[error("it is damaged or cut short ({0}). Get the file again, or open it and save a new copy")]
    Damaged(String),
    #[error("the quote that opens in the row at line {0} is never closed. Close it, or remove it")]
    UnclosedQuote(u64),
    #[error("it is over the limit of {} MiB. Split it, or read it with a script", MAX_BYTES >> 20)]
    TooLarge,
    #[error("it is too large or too deeply nested to convert ({0}). Split it, or read it with a script")]
    TooComplex(String),
    #[error("converting it took over {0} s. Split it, or read it with a script")]
    OutOfTime(u64),
    #[error("converting it needs over {0} MiB of memory. Split it, or read it with a script")]
    OutOfMemory(u64),
    #[error("the converter failed on it ({0}). Save it in another format, or read it with a script")]
    Crashed(String),
    #[error("the converter could not be run: {0}")]
    Unavailable(String),
}

impl Error {
    pub(crate) fn damaged(cause: impl Display) -> Self {
        Self::Damaged(cause.to_string())
    }
}
