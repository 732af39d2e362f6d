//! Why an attempt failed: its kind, for the harness, and a message without secrets, for a person.

use std::error::Error;
use std::time::Duration;

use sika_core::{ModelError, ModelErrorKind as Kind};

use crate::ModelConfig;
use crate::http::authority;
use crate::report::Report;

const MAX_CAUSE_CHARS: usize = 400;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);
/// A wait that is worth telling the person about.
const LONG_WAIT: Duration = Duration::from_secs(120);
/// Shorter values are placeholders such as `none`, and masking them would garble the message.
const MIN_SECRET: usize = 5;

pub enum Fault {
    /// The provider said no: by its status, or by an error in a stream, which has none.
    Refused {
        status: Option<u16>,
        body: String,
        retry_after: Option<Duration>,
    },
    Unreachable(String),
    /// The stream ended before the reply did.
    Cut(Option<String>),
    Stalled,
    TooLarge,
    /// An event that is not in the API's format.
    Garbled(String),
    /// A whole body that is not.
    Foreign(String),
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        Self::Unreachable(root_cause(error))
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Garbled(error.to_string())
    }
}

pub fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}

impl Fault {
    pub fn reported(body: impl ToString) -> Self {
        Self::Refused { status: None, body: body.to_string(), retry_after: None }
    }

    pub fn explain(self, config: &ModelConfig, model: &str) -> ModelError {
        const AGAIN: &str = "Try again shortly.";
        const ADDRESS: &str = "Check `base_url`, which often ends in /v1, and `use`.";
        let mut wait = None;
        let (kind, what, cause, advice) = match self {
            Self::Refused { status, body, retry_after } => {
                let report = Report::read(status, &body);
                let kind = report.kind();
                wait = retry_after.or(report.retry_after()).map(|wait| wait.min(MAX_RETRY_AFTER));
                let (what, mut advice) = wording(kind, report.status, config);
                if let Some(wait) = wait.filter(|wait| *wait >= LONG_WAIT && kind != Kind::Quota) {
                    advice = format!("It asks for a wait of {} minutes.", wait.as_secs().div_ceil(60));
                }
                (kind, status.map_or(what.into(), |status| format!("{what} (HTTP {status})")), report.message, advice)
            }
            Self::Unreachable(cause) if cause.contains("certificate") => {
                let advice = "Check `base_url`, or name your network's certificate authority in SSL_CERT_FILE.".into();
                (Kind::Request, "could not be trusted".into(), cause, advice)
            }
            Self::Unreachable(cause) => {
                let advice = "Check `base_url`, the network and that the server is running.".into();
                (Kind::Transient, "could not be reached".into(), cause, advice)
            }
            Self::Cut(cause) => {
                (Kind::Transient, "broke off before its reply ended".into(), cause.unwrap_or_default(), AGAIN.into())
            }
            Self::Stalled => {
                let advice = "If it needs longer, raise its `stream_chunk_timeout`.".into();
                (Kind::Stalled, format!("sent nothing for {:?}", config.idle), String::new(), advice)
            }
            Self::TooLarge => {
                (Kind::Request, "sent a reply too large to keep".into(), String::new(), "Set its `max_tokens`.".into())
            }
            Self::Garbled(cause) => (Kind::Transient, "sent an unreadable event".into(), cause, AGAIN.into()),
            Self::Foreign(body) => {
                let report = Report::read(None, &body);
                let kind = report.named_kind().unwrap_or(Kind::Request);
                (kind, "did not answer as a model's API does".into(), report.message, ADDRESS.into())
            }
        };
        let cause = presentable(cause, &config.secrets);
        let colon = if cause.is_empty() { "" } else { ": " };
        let stop = if cause.ends_with(['.', '?', '!', '…', '。']) { "" } else { "." };
        let name = if config.name == model { format!("`{model}`") } else { format!("`{}` ({model})", config.name) };
        let message = format!("Model {name} at {} {what}{colon}{cause}{stop} {advice}", authority(&config.base_url));
        ModelError { kind, message, retry_after: wait }
    }
}

fn wording(kind: Kind, status: Option<u16>, config: &ModelConfig) -> (&'static str, String) {
    let variable = format!("{}_API_KEY", config.vendor.prefixes.first().unwrap_or(&"OPENAI"));
    let (what, advice) = match (kind, status) {
        (Kind::Key, _) if !config.has_key => return ("needs a key", format!("Set its `api_key` or {variable}.")),
        (Kind::Key, _) => {
            return ("refused the key", format!("Check its `api_key` or {variable}, and the key's rights."));
        }
        (Kind::Quota, _) => ("is out of credit or quota", "Top up the account, or use another model."),
        (Kind::Rate, _) => ("is limiting the rate of requests", "Wait a little, or run fewer tasks at once."),
        (Kind::Overflow, _) => ("cannot fit the request", "Check its `context_window`, or start a new thread."),
        (Kind::Filter, _) => ("blocked the content", "Reword the request, or use another model."),
        (Kind::Request, Some(300..400)) => ("redirects elsewhere", "Set `base_url` to the final address."),
        (Kind::Request, Some(404 | 405)) => {
            ("was not found", "Check `model`, and `base_url`, which often ends in /v1.")
        }
        (Kind::Request, _) => ("refused the request", "Check the model's entry in the config."),
        (Kind::Transient | Kind::Stalled | Kind::Empty, _) => ("failed", "Try again shortly."),
    };
    (what, advice.into())
}

/// One bounded line without the secrets, whole or in part.
fn presentable(mut text: String, secrets: &[String]) -> String {
    let secrets = || secrets.iter().filter(|secret| secret.len() >= MIN_SECRET);
    for secret in secrets() {
        text = text.replace(secret, "[hidden]");
    }
    // Providers echo a key shortened, starred out in the middle or escaped.
    let leaks = |word: &str| {
        let starred = word.contains("***") && word.contains(char::is_alphanumeric);
        starred
            || word
                .as_bytes()
                .windows(12)
                .any(|part| secrets().any(|s| memchr::memmem::find(s.as_bytes(), part).is_some()))
    };
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.take(MAX_CAUSE_CHARS).map(|word| if leaks(word) { "[hidden]" } else { word });
    let line = line.collect::<Vec<_>>().join(" ");
    line.char_indices().nth(MAX_CAUSE_CHARS).map_or_else(|| line.clone(), |(end, _)| format!("{}…", &line[..end]))
}
