//! The five protocols. Each has a module that writes its requests and one that reads its replies;
//! what they share is here.

mod chat;

use std::borrow::Cow;

use serde_json::{Map, Value};
use sika_core::{Effort, Finish, ModelProfile, ModelRequest, ToolSpec};

use crate::ModelConfig;
use crate::family::{Family, Maker};
use crate::fault::Fault;
use crate::json::{Writer, merge};
use crate::names::tool_alias;
use crate::schema::{self, Dialect};
use crate::settings::Settings;
use crate::sink::Sink;
use crate::vendor::Api;

/// The signature that Google documents for calls which Gemini did not make.
const UNSIGNED: &str = "skip_thought_signature_validator";

/// A request, ready to send, and the reader of its reply.
pub struct Exchange {
    pub path: Cow<'static, str>,
    pub body: Vec<u8>,
    pub decoder: Box<dyn Decoder>,
}

pub trait Decoder: Send {
    /// Reads one event, or a whole reply that was not streamed. Says whether it was the last.
    fn event(&mut self, json: &str, sink: &mut Sink) -> Result<bool, Fault>;
}

pub fn prepare(ask: &Ask) -> Exchange {
    chat::prepare(ask)
}

pub fn decode(decoder: &mut dyn Decoder, event: &str, sink: &mut Sink) -> Result<bool, Fault> {
    if event == "[DONE]" {
        // A gateway may say this after its own source broke off, which half a call gives away.
        if sink.finish.is_none() && !sink.has_unfinished_call() {
            sink.finish = Some(Finish::Complete);
        }
        return Ok(true);
    }
    // Anything but an object is a keep-alive.
    if event.starts_with('{') { decoder.event(event, sink) } else { Ok(false) }
}

/// Every API's words for why a reply ended.
fn finish(reason: &str) -> Result<Option<Finish>, Fault> {
    Ok(Some(match reason.to_ascii_lowercase().as_str() {
        "" | "null" | "finish_reason_unspecified" => return Ok(None),
        "length" | "max_tokens" | "max_output_tokens" | "model_length" | "model_context_window_exceeded" => {
            Finish::Length
        }
        "content_filter"
        | "content_filtered"
        | "sensitive"
        | "refusal"
        | "safety"
        | "recitation"
        | "language"
        | "blocklist"
        | "prohibited_content"
        | "spii"
        | "image_safety"
        | "guardrail_intervened" => Finish::Filtered,
        "error"
        | "network_error"
        | "abort"
        | "insufficient_system_resource"
        | "other"
        | "malformed_function_call"
        | "malformed_response"
        | "unexpected_tool_call"
        | "too_many_tool_calls"
        | "missing_thought_signature" => {
            return Err(Fault::Cut(Some(format!("it ended with `{reason}`"))));
        }
        _ => Finish::Complete,
    }))
}

/// A request together with all that decides how it is written.
pub struct Ask<'a> {
    pub config: &'a ModelConfig,
    pub request: &'a ModelRequest,
    /// Names this model at this provider: signatures are valid nowhere else.
    pub origin: String,
    model: &'a str,
    family: Family,
    settings: &'a Settings,
    thinking: bool,
}

impl<'a> Ask<'a> {
    pub fn new(config: &'a ModelConfig, profile: &ModelProfile, model: &'a str, request: &'a ModelRequest) -> Self {
        let thinking = request.thinking && config.supports_thinking;
        let origin = format!("{:?} {} {model}", config.api, profile.provider);
        let settings = &config.modes[usize::from(thinking)];
        Self { config, request, origin, model, family: Family::named(model), settings, thinking }
    }

    fn max_tokens(&self) -> Option<u64> {
        self.request.max_output_tokens.or(self.settings.max_tokens)
    }

    fn temperature(&self) -> Option<f64> {
        self.request.temperature.filter(|_| !self.family.fixed_temperature).or(self.settings.temperature)
    }

    fn wished_effort(&self) -> Option<Effort> {
        self.request.effort.filter(|_| self.config.supports_reasoning_effort)
    }

    /// The effort in the vendor's words.
    fn effort(&self) -> Option<&str> {
        let wished = self.wished_effort().map(|effort| self.config.vendor.efforts[effort as usize]);
        wished.or(self.settings.effort.as_deref()).filter(|_| !self.settings.forbids_thinking())
    }

    /// The key under which the prompt is worth caching.
    fn cache_key(&self) -> Option<&str> {
        let key = self.request.cache_key.as_deref().filter(|_| self.config.caching)?;
        // OpenAI takes 64 characters.
        Some(&key[..key.floor_char_boundary(64)])
    }

    /// The system prompt, with the wanted shape in words unless the provider enforces it.
    fn system(&self, enforced: bool) -> Cow<'_, str> {
        let Some(output) = self.request.output.as_ref().filter(|_| !enforced) else {
            return Cow::Borrowed(&self.request.system);
        };
        let (system, schema) = (&self.request.system, &output.schema);
        format!("{system}\n\nReply with only JSON that fits this schema:\n{schema}").trim_start().to_owned().into()
    }

    /// Writes a tool's name, description and parameters.
    fn declare<'w>(&self, w: &'w mut Writer, tool: &ToolSpec, parameters: &str) -> &'w mut Writer {
        let gemini = self.family.maker == Maker::Google || self.config.api == Api::Gemini;
        let schema = schema::parameters(&tool.parameters, if gemini { Dialect::Gemini } else { Dialect::Common });
        // Gemini refuses an object without properties.
        let bare = gemini && schema["properties"].as_object().is_none_or(Map::is_empty);
        w.field("name", tool_alias(&tool.name))
            .field("description", &tool.description)
            .maybe(parameters, (!bare).then_some(schema))
    }

    /// Writes a body: `options` under the configured fields, then the tools, then the history, which
    /// comes last so that one request's bytes are a prefix of the next one's.
    fn body(
        &self,
        options: Value,
        tools: impl FnOnce(&mut Writer) -> &mut Writer,
        history: impl FnOnce(&mut Writer) -> &mut Writer,
    ) -> Vec<u8> {
        let mut fields = Map::new();
        merge(&mut fields, options);
        merge(&mut fields, self.settings.body.clone().into());
        if fields.get("max_completion_tokens").is_some_and(|limit| !limit.is_null()) {
            fields.shift_remove("max_tokens");
        }
        // Tools that the provider runs itself go next to ours.
        let hosted = fields.shift_remove("tools").and_then(|tools| tools.as_array().cloned()).unwrap_or_default();
        let has_tools = !self.request.tools.is_empty() || !hosted.is_empty();
        fields.retain(|key, value| match key.as_str() {
            "messages" | "input" | "contents" => false,
            "tool_choice" | "parallel_tool_calls" => has_tools && prune(value),
            _ => prune(value),
        });
        let mut w = Writer::default();
        w.object(|w| {
            w.each(&fields, |w, (key, value)| w.field(key, value));
            w.when(has_tools, |w| {
                w.key("tools").array(|w| w.when(!self.request.tools.is_empty(), tools).each(&hosted, Writer::item))
            });
            history(w)
        });
        w.into_bytes()
    }

    /// `options` with the configured sampling keys, under the names that `rename` gives them.
    fn sampled(&self, mut options: Value, rename: impl Fn(&str) -> Option<&str>) -> Value {
        for (key, value) in &self.settings.sampling {
            if let Some(name) = rename(key) {
                let lone_stop = key == "stop" && !value.is_array();
                options[name] = if lone_stop { vec![value.clone()].into() } else { value.clone() };
            }
        }
        options
    }
}

/// Drops unset options, two levels deep, and says whether anything is left. Deeper lie schemas, in
/// which null is a value.
fn prune(value: &mut Value) -> bool {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            fields.retain(|_, value| !value.is_null());
            !fields.is_empty()
        }
        other => !other.is_null(),
    }
}

/// Whether a user turn gets a cache marker. The last one writes the cache. The one before it reads
/// what the previous request wrote, however many blocks have come since. With the system prompt's,
/// that makes three of the four that are allowed.
fn is_cache_point(index: usize, turns: usize) -> bool {
    index + 3 >= turns
}

fn cache_marker(w: &mut Writer, marked: bool) -> &mut Writer {
    w.when(marked, |w| w.key("cache_control").raw(r#"{"type":"ephemeral"}"#))
}

fn text_block<'w>(w: &'w mut Writer, text: &str, marked: bool) -> &'w mut Writer {
    w.object(|w| cache_marker(w.field("type", "text").field("text", text), marked))
}
