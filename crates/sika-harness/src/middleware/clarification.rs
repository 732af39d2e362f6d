//! Lets the agent ask the user, by free text, options or a form. The run really pauses: the calls
//! that came with the question do not run, and the next message is the answer.

use std::fmt::Write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sika_core::async_trait;
use sika_core::{Event, Middleware, NextTool, Question, ToolCall, ToolContext, ToolError, ToolOutput, TypedTool};

/// The `type` of its questions.
pub const KIND: &str = "clarification";
const MAX_FIELDS: usize = 16;
const MAX_OPTIONS: usize = 24;

pub struct Clarification;

#[async_trait]
impl Middleware for Clarification {
    async fn around_tool(&self, call: &ToolCall, next: NextTool<'_>) -> Result<ToolOutput, ToolError> {
        hold_back(call, next)?;
        next.call(call).await
    }
}

/// Refuses a call that came in one reply with a question.
pub fn hold_back(call: &ToolCall, next: NextTool<'_>) -> Result<(), ToolError> {
    let is_question = |call: &ToolCall| call.name == AskClarification::NAME && next.tool(&call.name).is_some();
    let comes_with_one =
        next.run.state(|state| state.open_reply().is_some_and(|reply| reply.calls.iter().any(is_question)));
    if comes_with_one && !is_question(call) {
        return Err(ToolError::new(
            "not run, because it came with a question to the user. Call it again after the answer.",
        ));
    }
    Ok(())
}

/// An answer given as a value, as the message that the agent reads.
pub fn answer(value: &Value) -> Event {
    Event::user(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

pub struct AskClarification;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    question: String,
    #[schemars(skip)]
    clarification_type: Option<String>,
    /// Why you ask
    context: Option<String>,
    /// Choices to pick from
    options: Option<Vec<String>>,
    /// A form, to ask for several values at once
    fields: Option<Vec<Field>>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Field {
    name: String,
    label: Option<String>,
    #[serde(rename = "type", default)]
    kind: FieldKind,
    #[serde(default)]
    required: bool,
    options: Option<Vec<String>>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum FieldKind {
    #[default]
    Text,
    Textarea,
    Number,
    Select,
    MultiSelect,
    Checkbox,
    Date,
}

#[async_trait]
impl TypedTool for AskClarification {
    type Arguments = Arguments;
    const NAME: &str = "ask_clarification";
    const DESCRIPTION: &str = "Ask the user and wait for the answer. Only for what you cannot find out or safely assume. \
                               Call it alone.";
    const REPEATABLE: bool = true;

    async fn run(&self, arguments: Arguments, context: ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        let (options, fields) = (arguments.options.unwrap_or_default(), arguments.fields.unwrap_or_default());
        let longest_list = fields.iter().flat_map(|field| &field.options).chain([&options]).map(Vec::len).max();
        if arguments.question.trim().is_empty() || fields.len() > MAX_FIELDS || longest_list > Some(MAX_OPTIONS) {
            return Err(ToolError::new(format!(
                "ask one question, with at most {MAX_FIELDS} fields and {MAX_OPTIONS} options"
            )));
        }
        check_form(&fields)?;
        let mut text = arguments.context.iter().chain([&arguments.question]).cloned().collect::<Vec<_>>().join("\n\n");
        for (number, option) in (1..).zip(&options) {
            let _ = write!(text, "\n{number}. {option}");
        }
        for field in &fields {
            let choices =
                field.options.as_ref().map(|options| format!(" ({})", options.join(" / "))).unwrap_or_default();
            let _ = write!(text, "\n- {}{choices}", field.label.as_ref().unwrap_or(&field.name));
        }
        let value = json!({
            "type": KIND,
            "tool_call_id": context.call.id,
            "text": text,
            "question": arguments.question,
            "clarification_type": arguments.clarification_type,
            "context": arguments.context,
            "options": options,
            "fields": fields,
        });
        let question = Question { id: sika_core::new_id(), value: value.clone() };
        Ok(ToolOutput::text(text).with_detail(KIND, value).with_event(Event::Asked(question)))
    }
}

/// Refuses a form that nobody could fill in.
fn check_form(fields: &[Field]) -> Result<(), ToolError> {
    for (place, Field { name, kind, options, .. }) in fields.iter().enumerate() {
        if name.trim().is_empty() || fields[..place].iter().any(|earlier| earlier.name == *name) {
            return Err(ToolError::new("each field needs a name of its own"));
        }
        if matches!(kind, FieldKind::Select | FieldKind::MultiSelect) && options.as_ref().is_none_or(Vec::is_empty) {
            return Err(ToolError::new(format!("the field `{name}` needs options to pick from")));
        }
    }
    Ok(())
}
