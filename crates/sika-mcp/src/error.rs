//! Why a server cannot be used.

use std::error::Error;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum McpError {
    /// Holds the server's `WWW-Authenticate` challenge.
    #[error("it needs you to sign in, in the settings or with `sika mcp sign-in`")]
    SignIn(String),
    #[error("it needs your own value for {}, in the settings or with `sika mcp set`", .0.join(", "))]
    Inputs(Vec<String>),
    #[error("{0}")]
    Failed(String),
}

impl McpError {
    /// Without what a process wrote to stderr, which is for admins.
    pub fn headline(&self) -> String {
        self.to_string().lines().next().unwrap_or_default().into()
    }

    /// Says what could not be done, and the innermost cause, which is the one that a person can act on.
    pub(crate) fn caused(what: &str, error: &(dyn Error + 'static)) -> Self {
        let causes = std::iter::successors(Some(error), |error| (*error).source());
        match causes.clone().find_map(|cause| cause.downcast_ref::<Self>()) {
            Some(own) => own.clone(),
            None => Self::Failed(format!("{what}: {}", causes.last().unwrap_or(error))),
        }
    }

    /// The same error, cut to a readable length and with none of `secrets` in it.
    pub(crate) fn without(self, secrets: &[String]) -> Self {
        const MAX_CHARS: usize = 3000;
        let Self::Failed(text) = self else { return self };
        let text = secrets.iter().fold(text, |text, secret| text.replace(secret, "***"));
        Self::Failed(text.chars().take(MAX_CHARS).collect())
    }
}

impl From<String> for McpError {
    fn from(problem: String) -> Self {
        Self::Failed(problem)
    }
}

impl From<&str> for McpError {
    fn from(problem: &str) -> Self {
        Self::Failed(problem.into())
    }
}
