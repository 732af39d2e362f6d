//! Replies of the Gemini API: each event is a response that holds the next parts. Calls come whole.

use serde::Deserialize;
use serde_json::{Value, json};
use sika_core::{Finish, Usage};

use crate::fault::Fault;
use crate::json::{Loose, count, text};
use crate::sink::Sink;
use crate::wire::{Decoder, finish};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Response<'a> {
    candidates: Option<Vec<Candidate<'a>>>,
    prompt_feedback: Value,
    usage_metadata: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Candidate<'a> {
    content: Option<Content<'a>>,
    finish_reason: Loose<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Content<'a> {
    parts: Option<Vec<Part<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    text: Loose<'a>,
    thought: Option<bool>,
    thought_signature: Option<String>,
    function_call: Option<Value>,
}

pub struct Reader;

impl Decoder for Reader {
    fn event(&mut self, json: &str, sink: &mut Sink) -> Result<bool, Fault> {
        let response: Response = serde_json::from_str(json)?;
        if !response.error.is_null() {
            return Err(Fault::reported(json));
        }
        if response.prompt_feedback["blockReason"].is_string() {
            sink.finish = Some(Finish::Filtered);
        }
        if let Some(candidate) = response.candidates.into_iter().flatten().next() {
            for part in candidate.content.and_then(|content| content.parts).into_iter().flatten() {
                take(part, sink)?;
            }
            sink.finish = finish(candidate.finish_reason.text())?.or(sink.finish);
        }
        let usage = &response.usage_metadata;
        if let input @ 1.. = count(usage, &["/promptTokenCount"]) {
            let reasoning = count(usage, &["/thoughtsTokenCount"]);
            let output = count(usage, &["/candidatesTokenCount"]).saturating_add(reasoning);
            let cache_read = count(usage, &["/cachedContentTokenCount"]);
            sink.usage = Usage { input, output, cache_read, reasoning, ..Usage::default() };
        }
        Ok(false)
    }
}

fn take(part: Part, sink: &mut Sink) -> Result<(), Fault> {
    if let Some(call) = part.function_call {
        let index = sink.whole_call(text(&call["id"]), text(&call["name"]), &call["args"])?;
        sink.mark_call(index, json!({"id": call["id"], "signature": part.thought_signature}));
        return Ok(());
    }
    if part.thought == Some(true) {
        sink.reasoning(part.text.text());
    } else {
        sink.text(part.text.text());
    }
    if let Some(signature) = part.thought_signature {
        sink.keep.text = signature.into();
    }
    Ok(())
}
