//! Messages as LangChain writes them, with DeerFlow's conventions.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};
use sika_core::{Entry, Event, Finish, Image, Outcome, Part, Reply, ToolResult, Usage, UserMessage};
use sika_harness::Delta;

use super::{human_input, run};

/// The topic of the note that holds a client's system message.
pub const SYSTEM: &str = "system";
/// Where a stored image is served, by its id.
pub const IMAGES: &str = "/api/images/";

#[derive(Default, Serialize)]
pub struct Message<'a> {
    #[serde(rename = "type")]
    kind: &'static str,
    pub id: Cow<'a, str>,
    content: Content<'a>,
    name: Option<&'a str>,
    pub additional_kwargs: Map<String, Value>,
    response_metadata: ResponseMetadata<'a>,
    #[serde(flatten)]
    of_model: Option<OfModel<'a>>,
    #[serde(flatten)]
    of_tool: Option<OfTool<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(&'a str),
    Blocks(Vec<Value>),
}

impl Default for Content<'_> {
    fn default() -> Self {
        Self::Text("")
    }
}

#[derive(Default, Serialize)]
struct ResponseMetadata<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    finish_reason: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model_name: Option<&'a str>,
}

#[derive(Default, Serialize)]
struct OfModel<'a> {
    tool_calls: Vec<Call<'a, Map<String, Value>>>,
    invalid_tool_calls: Vec<Call<'a, &'a str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_chunks: Option<Vec<Call<'a, &'a str>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage_metadata: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    chunk_position: Option<&'static str>,
}

#[derive(Default, Serialize)]
struct Call<'a, Arguments> {
    #[serde(rename = "type")]
    kind: &'static str,
    id: Option<&'a str>,
    name: Option<&'a str>,
    args: Arguments,
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize)]
struct OfTool<'a> {
    tool_call_id: &'a str,
    status: &'static str,
    artifact: Value,
}

#[derive(Serialize)]
pub struct Tokens {
    input_tokens: u64,
    output_tokens: u64,
    total_tokens: u64,
    input_token_details: InputDetails,
    output_token_details: OutputDetails,
}

#[derive(Serialize)]
struct InputDetails {
    cache_read: u64,
    cache_creation: u64,
}

#[derive(Serialize)]
struct OutputDetails {
    reasoning: u64,
}

/// The message that an entry adds to the transcript, if any.
pub fn of(entry: &Entry) -> Option<Message<'_>> {
    match &entry.event {
        Event::User(user) => Some(human(user)),
        Event::Note(note) if note.topic == SYSTEM => {
            Some(Message { id: format!("system-{}", entry.seq).into(), ..base("system", "", &note.text) })
        }
        Event::Reply(reply) if !reply.is_blank() || !reply.reasoning.is_empty() => Some(ai(reply)),
        Event::ToolResult(result) => Some(tool(result)),
        _ => None,
    }
}

fn base<'a>(kind: &'static str, id: &'a str, text: &'a str) -> Message<'a> {
    Message { kind, id: id.into(), content: Content::Text(text), ..Message::default() }
}

pub fn human(user: &UserMessage) -> Message<'_> {
    let block = |part: &Part| match part {
        Part::Text(text) => json!({"type": "text", "text": text}),
        Part::Image(Image::Url(url)) => json!({"type": "image_url", "image_url": {"url": url}}),
        Part::Image(Image::Stored { blob, .. }) => {
            json!({"type": "image_url", "image_url": {"url": format!("{IMAGES}{blob}")}})
        }
    };
    let content = match user.parts.as_slice() {
        [Part::Text(text)] => Content::Text(text),
        parts => Content::Blocks(parts.iter().map(block).collect()),
    };
    let additional_kwargs =
        user.labels.get("additional_kwargs").and_then(Value::as_object).cloned().unwrap_or_default();
    Message {
        content,
        name: user.labels.get("name").and_then(Value::as_str),
        additional_kwargs,
        ..base("human", &user.id, "")
    }
}

pub fn ai(reply: &Reply) -> Message<'_> {
    let mut of_model = OfModel::default();
    for call in &reply.calls {
        let (id, name) = (Some(call.id.as_str()), Some(call.name.as_str()));
        match call.parse_arguments() {
            Ok(args) => of_model.tool_calls.push(Call { kind: "tool_call", id, name, args, ..Call::default() }),
            Err(error) => {
                let (args, error) = (call.arguments.as_str(), Some(error.to_string()));
                of_model.invalid_tool_calls.push(Call {
                    kind: "invalid_tool_call",
                    id,
                    name,
                    args,
                    error,
                    index: None,
                });
            }
        }
    }
    base("ai", &reply.id, &reply.text).ending(of_model, reply).reasoning(&reply.reasoning)
}

pub fn chunk(delta: &Delta) -> Message<'_> {
    let calls = delta.calls.iter().map(|call| {
        let (id, name) = call.opens.as_ref().map(|(id, name)| (id.as_str(), name.as_str())).unzip();
        Call { kind: "tool_call_chunk", id, name, args: call.arguments.as_str(), index: Some(call.index), error: None }
    });
    let of_model = Some(OfModel { tool_call_chunks: Some(calls.collect()), ..OfModel::default() });
    Message { of_model, ..base("AIMessageChunk", &delta.reply_id, &delta.text) }.reasoning(&delta.reasoning)
}

/// Closes a reply's chunks. It repeats none of their content, since clients join them.
pub fn last_chunk(reply: &Reply) -> Message<'_> {
    let of_model = OfModel { tool_call_chunks: Some(Vec::new()), chunk_position: Some("last"), ..OfModel::default() };
    base("AIMessageChunk", &reply.id, "").ending(of_model, reply)
}

/// A reply as far as it has been written.
pub fn partial(reply: &Reply) -> Message<'_> {
    let mut message = Message { response_metadata: ResponseMetadata::default(), ..ai(reply) };
    message.of_model.iter_mut().for_each(|of_model| of_model.usage_metadata = None);
    message
}

pub fn removal(id: &str) -> Message<'_> {
    base("remove", id, "")
}

impl<'a> Message<'a> {
    fn reasoning(mut self, reasoning: &str) -> Self {
        if !reasoning.is_empty() {
            self.additional_kwargs.insert("reasoning_content".into(), reasoning.into());
        }
        self
    }

    fn ending(self, of_model: OfModel<'a>, reply: &'a Reply) -> Self {
        let reason = match reply.finish {
            Finish::Complete if reply.calls.is_empty() => "stop",
            Finish::Complete => "tool_calls",
            Finish::Length => "length",
            Finish::Filtered => "content_filter",
            Finish::Stopped => "interrupted",
        };
        let response_metadata = ResponseMetadata { finish_reason: Some(reason), model_name: Some(&reply.model) };
        Self {
            response_metadata,
            of_model: Some(OfModel { usage_metadata: Some(usage(&reply.usage)), ..of_model }),
            ..self
        }
    }
}

pub fn usage(usage: &Usage) -> Tokens {
    Tokens {
        input_tokens: usage.input,
        output_tokens: usage.output,
        total_tokens: usage.total(),
        input_token_details: InputDetails { cache_read: usage.cache_read, cache_creation: usage.cache_write },
        output_token_details: OutputDetails { reasoning: usage.reasoning },
    }
}

pub fn tool(result: &ToolResult) -> Message<'_> {
    let mut message = Message { name: Some(&result.name), ..base("tool", &result.id, &result.text) };
    let mut artifact = Value::Null;
    if let Some(question) = result.details.get("clarification") {
        message.id = format!("clarification:{}", result.call_id).into();
        artifact = json!({"human_input": human_input::card(question, &message.id)});
    } else if let Some(report) = subagent(result) {
        message.additional_kwargs = report;
    } else if !result.details.is_empty() {
        artifact = result.details.clone().into();
    }
    let status = if result.failed { "error" } else { "success" };
    Message { of_tool: Some(OfTool { tool_call_id: &result.call_id, status, artifact }), ..message }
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
        ("token_usage", serde_json::from_value(facts["usage"].clone()).ok().map(|spent| json!(usage(&spent))).into()),
    ];
    let given = fields.into_iter().filter(|(_, value): &(_, Value)| !value.is_null());
    Some(given.map(|(name, value)| (format!("subagent_{name}"), value)).collect())
}
