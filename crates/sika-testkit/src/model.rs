//! The scripted model: a strict Chat Completions server on loopback.
//!
//! A request's own history says which script and step it is at, so kills, retries, sub-agents and side
//! calls may arrive in any order.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::response::Response;
use axum::routing::post;
use axum::serve::ListenerExt;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::script::CallId;
use crate::strict::{self, items, text};
use crate::wire::{self, Reply};
use crate::{Exchange, Script, Turn};

/// A provider that replies as scripted. It stops listening when dropped.
pub struct ScriptedModel {
    address: SocketAddr,
    stage: Arc<Mutex<Stage>>,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

#[derive(Default)]
struct Stage {
    scripts: Vec<Script>,
    side_rules: Vec<Script>,
    side_requests: Vec<Value>,
    refusals: Vec<String>,
    context_window: Option<usize>,
    previous_body: Bytes,
}

impl ScriptedModel {
    /// The reply to a side call that no rule matches.
    pub const SIDE_REPLY: &str = "A scripted aside";

    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a loopback port is free");
        let address = listener.local_addr().expect("the listener has an address");
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let stage = Arc::default();
        let routes = Router::new()
            .route("/v1/chat/completions", post(complete))
            .layer(DefaultBodyLimit::disable())
            .with_state(Arc::clone(&stage));
        let serving = AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future()));
        let model = Self { address, stage, _serving: serving };
        model.on_side_call("", Turn::say(Self::SIDE_REPLY)).without_bodies();
        model
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The base URL, ending in `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// Adds a script that its own [`prompt`](Script::prompt) starts. Past the end, the last turn repeats.
    pub fn script(&self, turns: impl IntoIterator<Item = Turn>) -> Script {
        let mut stage = self.stage.lock();
        let marker = format!("Play script #{}.", stage.scripts.len());
        stage.add(&marker, turns)
    }

    /// Adds a script that any user message containing `text` starts.
    pub fn script_for(&self, text: &str, turns: impl IntoIterator<Item = Turn>) -> Script {
        self.stage.lock().add(text, turns)
    }

    /// Answers side calls that have `text` in any message. The newest matching rule wins.
    ///
    /// A side call is a request that offers no tools or matches no script: a title, a summary, a review.
    pub fn on_side_call(&self, text: &str, turn: Turn) -> Script {
        let rule = Script::new(usize::MAX, text, [turn]);
        self.stage.lock().side_rules.push(rule.clone());
        rule
    }

    /// Refuses requests larger than this, at four bytes a token.
    pub fn set_context_window(&self, tokens: usize) {
        self.stage.lock().context_window = Some(tokens);
    }

    pub fn side_requests(&self) -> Vec<Value> {
        self.stage.lock().side_requests.clone()
    }

    /// Why each refused request was refused. Scripted faults are not refusals.
    pub fn refusals(&self) -> Vec<String> {
        self.stage.lock().refusals.clone()
    }
}

async fn complete(State(stage): State<Arc<Mutex<Stage>>>, body: Bytes) -> Response {
    let arrived = Instant::now();
    let request: Value = serde_json::from_slice(&body).unwrap_or_default();
    let request_bytes = body.len();
    let (script, step, shared_prefix) = {
        let mut stage = stage.lock();
        if let Err((code, reason)) = stage.admit(&request, request_bytes) {
            stage.refusals.push(reason.clone());
            return wire::error(400, code, &reason);
        }
        stage.cast(&request, body)
    };
    let exchange = Exchange { step, bytes: request_bytes, shared_prefix, arrived, words: Vec::new(), answered: None };
    let (turn, attempt) = script.begin(exchange, &request);
    Reply { turn, attempt, request_bytes, streamed: request["stream"] == true }.respond().await
}

impl Stage {
    fn add(&mut self, trigger: &str, turns: impl IntoIterator<Item = Turn>) -> Script {
        let script = Script::new(self.scripts.len(), trigger, turns);
        self.scripts.push(script.clone());
        script
    }

    /// Fails with an error code and a reason.
    fn admit(&self, request: &Value, bytes: usize) -> Result<(), (&'static str, String)> {
        strict::check(items(&request["messages"])).map_err(|reason| ("invalid_value", reason))?;
        let tokens = wire::tokens(bytes);
        match self.context_window {
            Some(window) if tokens > window => Err((
                "context_length_exceeded",
                format!(
                    "This model's maximum context length is {window} tokens. \
                     However, your messages resulted in {tokens} tokens."
                ),
            )),
            _ => Ok(()),
        }
    }

    /// Finds who answers: the script, its step, and the bytes shared with the previous request.
    fn cast(&mut self, request: &Value, body: Bytes) -> (Script, usize, usize) {
        let messages = items(&request["messages"]);
        for message in messages {
            if let Some((script, id)) = self.answered_call(message) {
                script.told(id, || text(message).into_owned());
            }
        }
        if let Some((script, step)) = self.locate(messages).filter(|_| !items(&request["tools"]).is_empty()) {
            let shared = std::iter::zip(&self.previous_body, &body).take_while(|(old, new)| old == new).count();
            self.previous_body = body;
            return (script, step, shared);
        }
        self.side_requests.push(request.clone());
        let matches = |rule: &&Script| messages.iter().any(|message| text(message).contains(&*rule.trigger));
        (self.side_rules.iter().rfind(matches).expect("the default rule matches everything").clone(), 0, 0)
    }

    /// Walks back to the latest tool result or trigger. Each reply since then is one more step played.
    fn locate(&self, messages: &[Value]) -> Option<(Script, usize)> {
        let mut replies = 0;
        for message in messages.iter().rev() {
            if let Some((script, id)) = self.answered_call(message) {
                return Some((script.clone(), id.step + 1 + replies));
            }
            if let Some(script) = self.triggered_by(message) {
                return Some((script.clone(), replies));
            }
            replies += usize::from(message["role"] == "assistant");
        }
        None
    }

    fn answered_call(&self, message: &Value) -> Option<(&Script, CallId)> {
        let id = CallId::parse(message["tool_call_id"].as_str()?)?;
        Some((self.scripts.get(id.script)?, id))
    }

    /// A summary may quote several triggers; the last one is the current request.
    fn triggered_by(&self, message: &Value) -> Option<&Script> {
        let text = (message["role"] == "user").then(|| text(message))?;
        let mentioned = self.scripts.iter().filter(|script| text.contains(&*script.trigger));
        mentioned.max_by_key(|script| text.rfind(&*script.trigger))
    }
}
