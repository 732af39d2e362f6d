//! Why a skill cannot be read or changed.

use std::fmt;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    #[error("the skill's files cannot be read or written: {0}")]
    Io(#[from] std::io::Error),
}

/// A fault in one file.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Problem {
    /// As `custom/name/SKILL.md`, never a path of the host.
    pub file: String,
    pub message: String,
}

impl Problem {
    pub fn new(file: impl Into<String>, message: impl fmt::Display) -> Self {
        Self { file: file.into(), message: message.to_string() }
    }

    pub(crate) fn under(self, folder: &str) -> Self {
        Self { file: format!("{folder}/{}", self.file), ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: {}", self.file, self.message)
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Invalid(problem.to_string())
    }
}
