//! Why nothing was exported. Each message says what to do.

use serde::{Deserialize, Serialize};
use sika_child::Failure;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Error {
    #[error("`{0}` names no format. End it in .pdf, .docx, .html, .tex, .pptx or, for a podcast, .wav")]
    UnknownFormat(String),
    #[error("the source is empty")]
    Empty,
    #[error("{0}. Split the source, or make it simpler")]
    TooLarge(String),
    #[error("a podcast is a talk between two people, a turn to a line, written `Name: words`; {0}")]
    NotAScript(String),
    #[error(
        "nothing here can speak; the script is kept. Install espeak-ng (`apt install espeak-ng`, `brew install \
         espeak-ng`), or for natural voices set `speech.provider` in the config to openai, volcengine or piper"
    )]
    NoSpeech,
    #[error("speech failed: {0}")]
    Speech(String),
    #[error("{0}")]
    File(String),
    #[error("the exporter failed ({0}). Try another format")]
    Crashed(String),
}

impl Error {
    pub(crate) fn crashed(cause: impl std::fmt::Display) -> Self {
        Self::Crashed(cause.to_string())
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::OutOfTime { seconds } => Self::TooLarge(format!("exporting took over {seconds} s")),
            Failure::OutOfMemory { mebibytes } => Self::TooLarge(format!("exporting needs over {mebibytes} MiB")),
            Failure::OutOfStack => Self::TooLarge("a formula is nested too deeply".into()),
            Failure::Crashed(cause) => Self::Crashed(cause),
            Failure::NotStarted(error) => Self::crashed(error),
        }
    }
}
