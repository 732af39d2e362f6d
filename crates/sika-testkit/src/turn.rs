//! One scripted model reply: what it says, how it is paced, and how it fails first.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;

type Decide = Arc<dyn Fn(&Value) -> Turn + Send + Sync>;

/// A reply of the scripted model.
#[derive(Clone, Default)]
pub struct Turn {
    pub(crate) text: String,
    pub(crate) reasoning: String,
    pub(crate) calls: Vec<Call>,
    pub(crate) finish: Option<String>,
    pub(crate) usage: Usage,
    pub(crate) pace: Duration,
    pub(crate) wait: Duration,
    pub(crate) argument_chunks: usize,
    pub(crate) faults: Vec<Fault>,
    pub(crate) hold: Option<Gate>,
    pub(crate) hold_after_words: Option<(usize, Gate)>,
    decide: Option<Decide>,
}

#[derive(Clone)]
pub(crate) struct Call {
    pub name: String,
    pub arguments: String,
}

#[derive(Clone, Copy, Default)]
pub(crate) enum Usage {
    #[default]
    Estimated,
    Exact {
        input: usize,
        output: usize,
        cached: usize,
    },
    Missing,
}

/// A way in which one attempt at a turn goes wrong.
#[derive(Clone, Debug)]
pub enum Fault {
    /// This HTTP status, with an error body in the provider's shape.
    Status(u16),
    /// This HTTP status and body, and a `Retry-After` header in seconds.
    StatusWith { status: u16, body: String, retry_after: Option<u64> },
    /// The connection breaks halfway through the reply.
    Cut,
    /// The reply stops halfway, and the connection stays open.
    Stall,
    /// A well-formed reply with nothing in it.
    Empty,
}

impl Turn {
    /// Plain text, streamed a word at a time.
    pub fn say(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::default().and_call(name, arguments)
    }

    /// A call whose arguments are sent as given, JSON or not.
    pub fn raw_call(name: &str, arguments: &str) -> Self {
        Self { calls: vec![Call { name: name.into(), arguments: arguments.into() }], ..Self::default() }
    }

    /// A turn made from the request body. Pacing and faults belong on the turn that `decide` returns.
    pub fn from_fn(decide: impl Fn(&Value) -> Turn + Send + Sync + 'static) -> Self {
        Self { decide: Some(Arc::new(decide)), ..Self::default() }
    }

    pub fn and_call(mut self, name: &str, arguments: Value) -> Self {
        self.calls.push(Call { name: name.into(), arguments: arguments.to_string() });
        self
    }

    pub fn reasoning(self, text: impl Into<String>) -> Self {
        Self { reasoning: text.into(), ..self }
    }

    /// Overrides the finish reason, as in `"length"` or `"content_filter"`.
    pub fn finish(self, reason: &str) -> Self {
        Self { finish: Some(reason.into()), ..self }
    }

    /// Reports these token counts instead of an estimate.
    pub fn usage(self, input: usize, output: usize, cached: usize) -> Self {
        Self { usage: Usage::Exact { input, output, cached }, ..self }
    }

    pub fn no_usage(self) -> Self {
        Self { usage: Usage::Missing, ..self }
    }

    /// Pauses this long before each streamed piece.
    pub fn pace(self, pace: Duration) -> Self {
        Self { pace, ..self }
    }

    /// Pauses this long before the reply starts.
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// Streams each call's arguments in this many pieces.
    pub fn argument_chunks(self, argument_chunks: usize) -> Self {
        Self { argument_chunks, ..self }
    }

    /// Fails the first attempts, one fault each.
    pub fn faults(self, faults: impl IntoIterator<Item = Fault>) -> Self {
        Self { faults: faults.into_iter().collect(), ..self }
    }

    /// Sends nothing until the gate opens.
    pub fn hold(self, gate: &Gate) -> Self {
        Self { hold: Some(gate.clone()), ..self }
    }

    /// Sends this many words of the text, and the rest once the gate opens.
    pub fn hold_after_words(self, words: usize, gate: &Gate) -> Self {
        Self { hold_after_words: Some((words, gate.clone())), ..self }
    }

    pub(crate) fn resolve(&self, request: &Value) -> Self {
        self.decide.as_ref().map_or_else(|| self.clone(), |decide| decide(request))
    }
}

/// Holds replies back until the test lets them go. Once open, it stays open.
#[derive(Clone, Default)]
pub struct Gate(watch::Sender<bool>);

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn open(&self) {
        self.0.send_replace(true);
    }

    pub(crate) async fn opened(&self) {
        self.0.subscribe().wait_for(|open| *open).await.expect("the gate holds its own sender");
    }
}
