//! The port to a language model: one request, one attempt, a typed failure.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{BlobId, Draft, Finish, Message, Replay, ToolSpec, Usage};

#[async_trait]
pub trait Model: Send + Sync {
    fn profile(&self) -> &ModelProfile;

    /// Makes one attempt, writing the reply into `draft` as it arrives. Retrying is the caller's.
    async fn stream(&self, request: &ModelRequest, draft: &Draft<'_>) -> Result<Ending, ModelError>;

    /// What [`Model::stream`] would send, if that is a request to a server.
    async fn wire(&self, _request: &ModelRequest) -> Option<WireRequest> {
        None
    }
}

/// A request as it is sent, with no key in it.
#[derive(Clone, Debug)]
pub struct WireRequest {
    pub url: String,
    /// JSON.
    pub body: String,
    pub checksum: u32,
}

/// What the harness needs to know about a model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelProfile {
    /// Its name in the config.
    pub name: String,
    /// Where it is served. Models of one provider go down, and are throttled, together.
    pub provider: String,
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub vision: bool,
    pub pricing: Option<Pricing>,
    /// Overrides the harness's number of retries.
    pub max_retries: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Pricing {
    pub input_per_million: f64,
    pub output_per_million: f64,
    pub input_cache_hit_per_million: Option<f64>,
    pub input_cache_write_per_million: Option<f64>,
    pub currency: Option<String>,
}

impl Pricing {
    pub fn cost(&self, usage: &Usage) -> f64 {
        let fresh = usage.input.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write);
        let parts = [
            (fresh, self.input_per_million),
            (usage.cache_read, self.input_cache_hit_per_million.unwrap_or(self.input_per_million)),
            (usage.cache_write, self.input_cache_write_per_million.unwrap_or(self.input_per_million)),
            (usage.output, self.output_per_million),
        ];
        parts.iter().map(|(tokens, price)| *tokens as f64 * price / 1e6).sum()
    }
}

#[derive(Clone, Debug, Default)]
pub struct ModelRequest {
    pub system: Arc<str>,
    /// Holds no blank reply, and each reply's calls are directly followed by one result each, in
    /// order. User messages and notes may follow one another.
    pub messages: Vec<Message>,
    pub tools: Vec<Arc<ToolSpec>>,
    /// The content of the stored images that the model is to see. Any other is only mentioned.
    pub images: HashMap<BlobId, Bytes>,
    /// Wishes: a model that cannot think, or takes no effort setting, ignores them.
    pub thinking: bool,
    pub effort: Option<Effort>,
    /// These two override the model's configured values.
    pub temperature: Option<f64>,
    pub max_output_tokens: Option<u64>,
    /// Asks for JSON of this shape as the reply's text.
    pub output: Option<OutputSchema>,
    /// The same for requests that share a prefix, for providers that route their cache by a key.
    /// Without one the request is a one-off, not worth a cache write.
    pub cache_key: Option<String>,
}

#[derive(Clone, Debug)]
pub struct OutputSchema {
    pub name: String,
    pub schema: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Minimal,
    Low,
    Medium,
    High,
}

/// What is known of a reply only once it is over.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ending {
    pub finish: Finish,
    /// Zero where the provider reported none.
    pub usage: Usage,
    pub replay: Option<Replay>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: ModelErrorKind,
    /// For a person: what happened and what to do. It never holds a key.
    pub message: String,
    pub retry_after: Option<Duration>,
}

impl ModelError {
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelErrorKind {
    /// The key is missing, wrong or not allowed to do this.
    Key,
    /// The account is out of money or quota.
    Quota,
    Rate,
    /// The request does not fit the context window.
    Overflow,
    /// The provider's content filter refused the request or the reply.
    Filter,
    /// An overloaded or unreachable provider, or a stream that broke off.
    Transient,
    /// Nothing arrived for too long.
    Stalled,
    /// The reply held neither text nor a call.
    Empty,
    /// The provider refuses the request as it is: an unknown model, a bad parameter.
    Request,
}

impl ModelErrorKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::Quota => "quota",
            Self::Rate => "rate",
            Self::Overflow => "overflow",
            Self::Filter => "filter",
            Self::Transient => "transient",
            Self::Stalled => "stalled",
            Self::Empty => "empty",
            Self::Request => "request",
        }
    }
}
