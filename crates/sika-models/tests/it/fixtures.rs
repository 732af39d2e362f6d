//! Models, requests and Chat Completions chunks, in few words.

use std::sync::Arc;

use serde_json::{Value, json};
use sika_core::{Draft, Message, Model, ModelError, ModelRequest, Reply, ToolResult, ToolSpec, UserMessage};
use sika_models::{Http, ModelConfig, connect};

use crate::server::{Answer, Server};

pub const KEY: &str = "sk-test-0123456789abcdefghij";

pub fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub fn load(entry: Value) -> ModelConfig {
    let mut warnings = Vec::new();
    let config = ModelConfig::from_value(entry, &mut warnings, &|_| None).unwrap();
    assert_eq!(warnings, [""; 0]);
    config
}

/// A model at `server`: one of no known family behind Chat Completions, unless `entry` says more.
pub fn model(server: &Server, entry: Value) -> Arc<dyn Model> {
    let base =
        json!({"name": "main", "use": "openai-compatible", "model": "m", "base_url": server.url, "api_key": KEY});
    connect(&load(with(base, entry)), &Http::new())
}

pub fn user(text: &str) -> Message {
    Message::User(Arc::new(UserMessage::new(text)))
}

pub fn tool(name: &str, parameters: Value) -> Arc<ToolSpec> {
    Arc::new(ToolSpec { name: name.into(), description: "Does it.".into(), parameters })
}

pub fn hello() -> ModelRequest {
    ModelRequest { system: "Be brief.".into(), messages: vec![user("Hello")], ..ModelRequest::default() }
}

/// Appends a reply and a result for each of its calls.
pub fn append(request: &mut ModelRequest, reply: &Reply) {
    request.messages.push(Message::Reply(Arc::new(reply.clone())));
    request.messages.extend(reply.calls.iter().map(|call| {
        let (call_id, name) = (call.id.clone(), call.name.clone());
        Message::ToolResult(Arc::new(ToolResult { call_id, name, text: "done".into(), ..ToolResult::default() }))
    }));
}

/// What a model makes of `answer`.
pub async fn read(entry: Value, answer: Answer) -> Result<Reply, ModelError> {
    Draft::unseen(&*model(&Server::always(answer).await, entry), &hello()).await
}

/// The body that a model sends for `request`.
pub async fn sent(entry: Value, request: &ModelRequest) -> Value {
    let server = Server::always(Answer::new(500, "")).await;
    Draft::unseen(&*model(&server, entry), request).await.unwrap_err();
    server.last().body
}

pub fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]})
}

pub fn finished(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

/// A whole stream of these deltas.
pub fn deltas(deltas: impl IntoIterator<Item = Value>) -> Answer {
    let chunks = deltas.into_iter().map(delta).chain([finished("stop")]);
    Answer::events(chunks.map(|chunk| chunk.to_string()).chain(["[DONE]".into()]))
}

pub fn says(text: &str) -> Answer {
    deltas([json!({"content": text})])
}

pub fn calls_of(reply: &Reply) -> Vec<(&str, &str)> {
    reply.calls.iter().map(|call| (call.name.as_str(), call.arguments.as_str())).collect()
}
