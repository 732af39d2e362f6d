//! Messages as LangChain writes them, with DeerFlow's conventions.

use serde_json::{Map, Value, json};
use sika_core::{Entry, Event, Finish, Image, Outcome, Part, Reply, ToolResult, Usage, UserMessage};
use sika_harness::Delta;

use super::run;

/// The topic of the note that holds a client's system message.
pub const SYSTEM: &str = "system";

/// The message that an entry adds to the transcript, if any.
pub fn of(entry: &Entry) -> Option<Value> {
    match &entry.event {
        Event::User(user) => Some(human(user)),
        Event::Note(note) if note.topic == SYSTEM => {
            Some(base("system", &format!("system-{}", entry.seq), note.text.as_str().into()))
        }
        Event::Reply(reply) if !reply.is_blank() || !reply.reasoning.is_empty() => Some(ai(reply)),
        Event::ToolResult(result) => Some(tool(result)),
        _ => None,
    }
}

fn base(kind: &str, id: &str, content: Value) -> Value {
    let mut message = json!({"type": kind, "id": id, "content": null, "name": null, "additional_kwargs": {}, "response_metadata": {}});
    message["content"] = content;
    message
}

fn human(user: &UserMessage) -> Value {
    let part = |part: &Part| match part {
        Part::Text(text) => json!({"type": "text", "text": text}),
        Part::Image(Image::Url(url)) => json!({"type": "image_url", "image_url": {"url": url}}),
        Part::Image(Image::Stored { media_type, blob }) => {
            json!({"type": "image", "file_id": blob, "mime_type": media_type})
        }
    };
    let content = match user.parts.as_slice() {
        [Part::Text(text)] => text.as_str().into(),
        parts => parts.iter().map(part).collect(),
    };
    let mut message = base("human", &user.id, content);
    for (label, value) in &user.labels {
        message[label] = value.clone();
    }
    message
}

fn ai(reply: &Reply) -> Value {
    let (mut calls, mut invalid) = (Vec::new(), Vec::new());
    for call in &reply.calls {
        match call.parse_arguments() {
            Ok(arguments) => calls.push(json!({"type": "tool_call", "id": call.id, "name": call.name, "args": arguments})),
            Err(error) => invalid.push(json!({"type": "invalid_tool_call", "id": call.id, "name": call.name, "args": call.arguments, "error": error.to_string()})),
        }
    }
    let mut message = with_ending(base("ai", &reply.id, reply.text.as_str().into()), reply);
    (message["tool_calls"], message["invalid_tool_calls"]) = (calls.into(), invalid.into());
    with_reasoning(message, &reply.reasoning)
}

pub fn chunk(delta: &Delta) -> Value {
    let calls = delta.calls.iter().map(|call| {
        let (id, name) = call.opens.clone().unzip();
        json!({"type": "tool_call_chunk", "index": call.index, "id": id, "name": name, "args": call.arguments})
    });
    let mut chunk = base("AIMessageChunk", &delta.reply_id, delta.text.as_str().into());
    (chunk["tool_calls"], chunk["invalid_tool_calls"], chunk["tool_call_chunks"]) =
        (json!([]), json!([]), calls.collect());
    with_reasoning(chunk, &delta.reasoning)
}

/// Closes a reply's chunks. It repeats none of their content, since clients join them.
pub fn last_chunk(reply: &Reply) -> Value {
    let mut last = with_ending(chunk(&Delta { reply_id: reply.id.clone(), ..Delta::default() }), reply);
    last["chunk_position"] = "last".into();
    last
}

pub fn removal(id: &str) -> Value {
    base("remove", id, "".into())
}

fn with_reasoning(mut message: Value, reasoning: &str) -> Value {
    if !reasoning.is_empty() {
        message["additional_kwargs"]["reasoning_content"] = reasoning.into();
    }
    message
}

fn with_ending(mut message: Value, reply: &Reply) -> Value {
    let reason = match reply.finish {
        Finish::Complete if reply.calls.is_empty() => "stop",
        Finish::Complete => "tool_calls",
        Finish::Length => "length",
        Finish::Filtered => "content_filter",
        Finish::Stopped => "interrupted",
    };
    message["response_metadata"] = json!({"finish_reason": reason, "model_name": reply.model});
    message["usage_metadata"] = usage(&reply.usage);
    message
}

pub fn usage(usage: &Usage) -> Value {
    json!({
        "input_tokens": usage.input,
        "output_tokens": usage.output,
        "total_tokens": usage.total(),
        "input_token_details": {"cache_read": usage.cache_read, "cache_creation": usage.cache_write},
        "output_token_details": {"reasoning": usage.reasoning},
    })
}

pub fn tool(result: &ToolResult) -> Value {
    let mut message = base("tool", &result.id, result.text.as_str().into());
    message["name"] = result.name.as_str().into();
    message["tool_call_id"] = result.call_id.as_str().into();
    message["status"] = if result.failed { "error" } else { "success" }.into();
    message["artifact"] = Value::Null;
    if let Some(question) = result.details.get("clarification") {
        let id = format!("clarification:{}", result.call_id);
        message["artifact"] = json!({"human_input": human_input(question, &id)});
        message["id"] = id.into();
    }
    if let Some(report) = subagent(result) {
        message["additional_kwargs"] = report.into();
    }
    message
}

/// How a `task` call went, if this is the result of one.
pub fn subagent(result: &ToolResult) -> Option<Map<String, Value>> {
    let facts = result.details.get("subagent").unwrap_or(&Value::Null);
    let outcome = match serde_json::from_value(facts["outcome"].clone()) {
        Ok(outcome) => outcome,
        Err(_) if result.name != "task" => return None,
        Err(_) if result.is_unfinished() => Outcome::Cancelled,
        Err(_) => Outcome::failed("refused", ""),
    };
    let status = match outcome {
        Outcome::Completed | Outcome::Capped { .. } => "completed",
        Outcome::Cancelled | Outcome::Paused => "cancelled",
        Outcome::TimedOut => "timed_out",
        Outcome::Failed { .. } => "failed",
    };
    let brief: String = result.text.trim_start_matches("Task Succeeded. Result: ").chars().take(2000).collect();
    let fields = [
        ("status", status.into()),
        (if result.failed { "error" } else { "result_brief" }, brief.into()),
        ("stop_reason", run::stop_reason(&outcome).into()),
        ("thread_id", facts["thread"].clone()),
        ("model_name", facts["model"].clone()),
        ("token_usage", serde_json::from_value(facts["usage"].clone()).ok().map(|spent| usage(&spent)).into()),
    ];
    let given = fields.into_iter().filter(|(_, value): &(_, Value)| !value.is_null());
    Some(given.map(|(name, value)| (format!("subagent_{name}"), value)).collect())
}

/// The card that DeerFlow's clients draw for a question.
fn human_input(question: &Value, request_id: &str) -> Value {
    let options = |owner: &Value, prefix: &str| -> Vec<Value> {
        let labels = (1..).zip(owner["options"].as_array().into_iter().flatten());
        labels
            .map(|(number, label)| json!({"id": format!("{prefix}option-{number}"), "label": label, "value": label}))
            .collect()
    };
    let field = |field: &Value| {
        let name = field["name"].as_str().unwrap_or_default();
        let label = field["label"].as_str().unwrap_or(name);
        json!({"name": name, "label": label, "type": field["type"], "required": field["required"], "options": options(field, &format!("{name}-"))})
    };
    let fields: Vec<Value> = question["fields"].as_array().into_iter().flatten().map(field).collect();
    let mut card = json!({
        "version": 1,
        "kind": "human_input_request",
        "source": "ask_clarification",
        "request_id": request_id,
        "tool_call_id": question["tool_call_id"],
        "clarification_type": question["clarification_type"].as_str().unwrap_or("missing_info"),
        "question": question["question"],
        "context": question["context"],
        "input_mode": "free_text",
    });
    let options = options(question, "");
    if !fields.is_empty() {
        (card["version"], card["input_mode"], card["fields"]) = (2.into(), "form".into(), fields.into());
    } else if !options.is_empty() {
        (card["input_mode"], card["options"]) = ("choice_with_other".into(), options.into());
    }
    card
}
