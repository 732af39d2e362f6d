//! Plays a turn in the Chat Completions format, streamed or whole.

use std::io;
use std::time::{Duration, Instant};

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::{Stream, TryStreamExt};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::script::Attempt;
use crate::turn::{Call, Usage};
use crate::{Fault, Turn};

/// Lets the first half of a cut reply reach the client before the connection breaks.
const FLUSH: Duration = Duration::from_millis(20);

pub fn tokens(bytes: usize) -> usize {
    bytes / 4
}

pub fn error(status: u16, code: &str, message: &str) -> Response {
    let kind = if status < 500 { "invalid_request_error" } else { "server_error" };
    failure(status, json!({"error": {"message": message, "type": kind, "code": code}}).to_string(), None)
}

fn failure(status: u16, body: String, retry_after: Option<u64>) -> Response {
    let status = StatusCode::from_u16(status).expect("a fault's status is a valid one");
    let mut response = (status, [(header::CONTENT_TYPE, "application/json")], body).into_response();
    response.headers_mut().extend(retry_after.map(|seconds| (header::RETRY_AFTER, HeaderValue::from(seconds))));
    response
}

pub struct Reply {
    pub turn: Turn,
    pub attempt: Attempt,
    pub request_bytes: usize,
    pub streamed: bool,
}

impl Reply {
    pub async fn respond(mut self) -> Response {
        if let Some(gate) = &self.turn.hold {
            gate.opened().await;
        }
        pause(self.turn.wait).await;
        let fault = self.turn.faults.get(self.attempt.number).cloned();
        match fault {
            Some(Fault::Status(status)) => return error(status, "scripted", "A scripted failure."),
            Some(Fault::StatusWith { status, body, retry_after }) => return failure(status, body, retry_after),
            Some(Fault::Empty) => self.turn = Turn::say(""),
            Some(Fault::Cut | Fault::Stall) | None => {}
        }
        if self.streamed {
            return ([(header::CONTENT_TYPE, "text/event-stream")], Body::from_stream(self.frames(fault)))
                .into_response();
        }
        // A whole reply takes as long as its stream would, and breaks in the same ways.
        let whole = self.whole();
        match self.frames(fault).try_collect::<Vec<_>>().await {
            Ok(_) => Json(whole).into_response(),
            Err(cut) => Body::from_stream(futures::stream::iter([Err::<String, _>(cut)])).into_response(),
        }
    }

    fn frames(self, fault: Option<Fault>) -> impl Stream<Item = io::Result<String>> {
        async_stream::stream! {
            yield Ok(chunk(json!({"role": "assistant"}), None));
            let mut deltas = self.deltas();
            if fault.is_some() {
                deltas.truncate(deltas.len().div_ceil(2));
            }
            let mut words = 0;
            for delta in deltas {
                pause(self.turn.pace).await;
                if delta["content"].is_string() {
                    self.hold_at(words).await;
                    words += 1;
                    self.attempt.record(|exchange| exchange.words.push(Instant::now()));
                }
                yield Ok(chunk(delta, None));
            }
            self.hold_at(words).await;
            match fault {
                Some(Fault::Stall) => std::future::pending().await,
                Some(Fault::Cut) => {
                    sleep(FLUSH).await;
                    yield Err(io::Error::other("a scripted cut"));
                }
                _ => {
                    self.attempt.record(|exchange| exchange.answered = Some(Instant::now()));
                    let usage = self.usage().map(|usage| frame(json!([]), usage)).unwrap_or_default();
                    yield Ok(chunk(json!({}), Some(self.finish())) + &usage + "data: [DONE]\n\n");
                }
            }
        }
    }

    async fn hold_at(&self, words: usize) {
        if let Some((_, gate)) = self.turn.hold_after_words.as_ref().filter(|(after, _)| *after == words) {
            gate.opened().await;
        }
    }

    fn deltas(&self) -> Vec<Value> {
        let turn = &self.turn;
        let mut deltas: Vec<_> = words(&turn.reasoning).map(|word| json!({"reasoning_content": word})).collect();
        deltas.extend(words(&turn.text).map(|word| json!({"content": word})));
        for (index, call) in turn.calls.iter().enumerate() {
            deltas.push(json!({"tool_calls": [self.call(index, call, "")]}));
            deltas.extend(
                split(&call.arguments, turn.argument_chunks)
                    .map(|piece| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})),
            );
        }
        deltas
    }

    fn whole(&self) -> Value {
        let mut message = json!({"role": "assistant", "content": self.turn.text});
        if !self.turn.reasoning.is_empty() {
            message["reasoning_content"] = json!(self.turn.reasoning);
        }
        if !self.turn.calls.is_empty() {
            let calls = self.turn.calls.iter().enumerate();
            message["tool_calls"] = calls.map(|(index, call)| self.call(index, call, &call.arguments)).collect();
        }
        let choices = json!([{"index": 0, "message": message, "finish_reason": self.finish()}]);
        envelope("chat.completion", choices, self.usage().unwrap_or_default())
    }

    fn call(&self, index: usize, call: &Call, arguments: &str) -> Value {
        let id = self.attempt.call_id(index).to_string();
        json!({"index": index, "id": id, "type": "function", "function": {"name": call.name, "arguments": arguments}})
    }

    fn finish(&self) -> &str {
        self.turn.finish.as_deref().unwrap_or(if self.turn.calls.is_empty() { "stop" } else { "tool_calls" })
    }

    fn usage(&self) -> Option<Value> {
        let turn = &self.turn;
        let (input, output, cached) = match turn.usage {
            Usage::Missing => return None,
            Usage::Exact { input, output, cached } => (input, output, cached),
            Usage::Estimated => {
                let arguments: usize = turn.calls.iter().map(|call| call.arguments.len()).sum();
                (tokens(self.request_bytes), tokens(turn.text.len() + turn.reasoning.len() + arguments).max(1), 0)
            }
        };
        Some(json!({
            "prompt_tokens": input,
            "completion_tokens": output,
            "total_tokens": input + output,
            "prompt_tokens_details": {"cached_tokens": cached},
        }))
    }
}

/// Even a sleep of zero lasts until the timer's next tick, which would show in benchmarks.
async fn pause(duration: Duration) {
    if !duration.is_zero() {
        sleep(duration).await;
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(' ')
}

fn split(text: &str, pieces: usize) -> impl Iterator<Item = &str> {
    let pieces = pieces.max(1);
    let edge = move |piece: usize| text.floor_char_boundary(text.len() * piece / pieces);
    (0..pieces).map(move |piece| &text[edge(piece)..edge(piece + 1)]).filter(|piece| !piece.is_empty())
}

fn chunk(delta: Value, finish: Option<&str>) -> String {
    frame(json!([{"index": 0, "delta": delta, "finish_reason": finish}]), Value::Null)
}

fn frame(choices: Value, usage: Value) -> String {
    format!("data: {}\n\n", envelope("chat.completion.chunk", choices, usage))
}

fn envelope(object: &str, choices: Value, usage: Value) -> Value {
    json!({"id": "chatcmpl-scripted", "object": object, "model": "scripted", "choices": choices, "usage": usage})
}
