//! A run's `input`, in any of the ways that clients spell messages, as journal events.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};
use sika_core::{Event, Image, Part, Reply, ToolCall, ToolResult, UserMessage, new_id};
use sika_harness::Task;

use super::message::SYSTEM;
use crate::error::{ApiError, Result};

const MAX_MESSAGES: usize = 10_000;

pub async fn read(mut input: Map<String, Value>, task: &mut Task) -> Result<()> {
    let messages = match input.shift_remove("messages").unwrap_or_default() {
        Value::Null => Vec::new(),
        Value::Array(messages) => messages,
        one => vec![one],
    };
    if let Some((key, _)) = input.iter().find(|(_, value)| !value.is_null()) {
        return Err(ApiError::unprocessable(format!("`input.{key}` is not supported; send `input.messages`")));
    } else if messages.len() > MAX_MESSAGES {
        return Err(ApiError::too_large(format!("one run takes at most {MAX_MESSAGES} messages")));
    }
    for (index, message) in messages.into_iter().enumerate() {
        let event = event(message, task).await;
        task.input
            .push(event.map_err(|problem| ApiError::bad_request(format!("`input.messages[{index}]`: {problem}")))?);
    }
    match task.input.iter().rfind(|event| !matches!(event, Event::Note(_))) {
        Some(Event::User(_)) => Ok(()),
        None if task.input.is_empty() => Ok(()),
        _ => Err(ApiError::bad_request("`input.messages` must end with a message from the user")),
    }
}

async fn event(message: Value, task: &mut Task) -> std::result::Result<Event, String> {
    let mut message = match message {
        Value::String(_) => json!({"role": "user", "content": message}),
        Value::Array(pair) if pair.len() == 2 => json!({"role": pair[0], "content": pair[1]}),
        Value::Object(_) => message,
        _ => return Err("a message is an object with `role` and `content`".into()),
    };
    let text_of = |key: &str| message[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let (role, id) =
        (text_of("role").or_else(|| text_of("type")).unwrap_or_default(), text_of("id").unwrap_or_else(new_id));
    let (call_id, name) = (text_of("tool_call_id"), text_of("name"));
    let said = UserMessage { id, parts: parts(message["content"].take(), task).await?, labels: Map::new() };
    Ok(match role.to_lowercase().as_str() {
        "user" | "human" => {
            let labels = ["name", "additional_kwargs"].map(|label| (label.to_owned(), message[label].take()));
            let labels: Map<String, Value> = labels.into_iter().filter(|(_, value)| !value.is_null()).collect();
            let has_files = labels.get("additional_kwargs").is_some_and(|extra| extra["files"].get(0).is_some());
            match said.parts.is_empty() {
                true if has_files => Event::User(Arc::new(UserMessage {
                    parts: vec![Part::Text("(files attached)".into())],
                    labels,
                    ..said
                })),
                true => return Err("the message is empty".into()),
                false => Event::User(Arc::new(UserMessage { labels, ..said })),
            }
        }
        "system" | "developer" => Event::note(SYSTEM, said.text()),
        // Our own id, since a reply's id goes into event ids.
        "assistant" | "ai" => Event::Reply(Arc::new(Reply {
            id: new_id(),
            text: said.text(),
            calls: calls(&message)?,
            ..Reply::default()
        })),
        "tool" => Event::ToolResult(Arc::new(ToolResult {
            call_id: call_id.ok_or("a tool message needs `tool_call_id`")?,
            name: name.unwrap_or_default(),
            text: said.text(),
            failed: message["status"] == "error",
            id: said.id,
            ..ToolResult::default()
        })),
        _ => return Err("`role` must be user, assistant, system or tool".into()),
    })
}

/// In LangChain's shape or OpenAI's.
fn calls(message: &Value) -> std::result::Result<Vec<ToolCall>, String> {
    let mut calls = Vec::<ToolCall>::new();
    for call in message["tool_calls"].as_array().into_iter().flatten() {
        let function = call.get("function").unwrap_or(call);
        let (Some(id), Some(name)) = (call["id"].as_str(), function["name"].as_str()) else {
            return Err("each tool call needs an `id` and a `name`".into());
        };
        if id.is_empty() || calls.iter().any(|other| other.id == id) {
            return Err("each tool call needs an `id` of its own".into());
        }
        let arguments = function.get("args").unwrap_or(&function["arguments"]);
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        calls.push(ToolCall { id: id.into(), name: name.into(), arguments, provider_id: None });
    }
    Ok(calls)
}

async fn parts(content: Value, task: &mut Task) -> std::result::Result<Vec<Part>, String> {
    let blocks = match content {
        Value::Null => Vec::new(),
        Value::Array(blocks) => blocks,
        one => vec![one],
    };
    let mut parts = Vec::new();
    for mut block in blocks {
        let is_image = matches!(block["type"].as_str(), Some("image_url" | "image" | "input_image"));
        match block.get_mut("text").map(Value::take).unwrap_or(block) {
            Value::String(text) => parts.extend((!text.trim().is_empty()).then_some(Part::Text(text))),
            block if is_image => parts.push(image(&block, task).await?),
            _ => return Err("content is text, or a list of `text` and `image_url` blocks; upload other files".into()),
        }
    }
    Ok(parts)
}

async fn image(block: &Value, task: &mut Task) -> std::result::Result<Part, String> {
    let text_at = |pointers: &[&str]| pointers.iter().find_map(|pointer| block.pointer(pointer)?.as_str());
    let url = text_at(&["/image_url/url", "/image_url", "/url", "/source/url"]);
    if let Some(url) = url.filter(|url| url.starts_with("https://") || url.starts_with("http://")) {
        return Ok(Part::Image(Image::Url(url.into())));
    }
    let data = url
        .and_then(|url| Some(url.split_once(";base64,")?.1))
        .or_else(|| text_at(&["/base64", "/data", "/source/data"]));
    let data: String = data.ok_or("an image is an http(s) URL or base64 data")?.split_ascii_whitespace().collect();
    let content = BASE64_STANDARD.decode(data).map_err(|error| format!("the image is not base64: {error}"))?;
    task.image(content.into()).await.map_err(|error| error.to_string())
}
