//! The keys of a model entry: how they are read, and the request settings that they give with
//! thinking on and off.

use std::str::FromStr;

use serde_json::{Map, Value, json};

use crate::json::merge;
use crate::vendor::Vendor;

/// Passed to the provider under the same name, or under the API's own name for it.
const SAMPLING: &[&str] = &[
    "top_p",
    "top_k",
    "min_p",
    "seed",
    "stop",
    "frequency_penalty",
    "presence_penalty",
    "repeat_penalty",
    "parallel_tool_calls",
    "service_tier",
];

/// Takes keys out of an entry, and remembers which it was asked for in order to spell the rest.
pub struct Keys {
    entry: Map<String, Value>,
    known: Vec<&'static str>,
}

impl Keys {
    pub fn new(entry: Map<String, Value>) -> Self {
        Self { entry, known: Vec::new() }
    }

    /// The first of a key's names that is set, with its value.
    pub fn take(&mut self, names: &[&'static str]) -> Option<(&'static str, Value)> {
        self.known.extend(names);
        let set = names.iter().filter_map(|name| Some((*name, self.entry.shift_remove(*name)?)));
        set.filter(|(_, value)| !value.is_null() && value != "").reduce(|first, _| first)
    }

    pub fn text(&mut self, names: &[&'static str]) -> Result<Option<String>, String> {
        self.scalar(names, "text", |text| Some(text.to_owned()))
    }

    pub fn flag(&mut self, names: &[&'static str]) -> Result<Option<bool>, String> {
        self.scalar(names, "true or false", parse_flag)
    }

    pub fn count<T: FromStr>(&mut self, names: &[&'static str]) -> Result<Option<T>, String> {
        self.scalar(names, "a whole number", |text| text.trim_end_matches(".0").replace('_', "").parse().ok())
    }

    pub fn number(&mut self, names: &[&'static str]) -> Result<Option<f64>, String> {
        let parse = |text: &str| text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
        self.scalar(names, "a number, zero or more", parse)
    }

    pub fn map(&mut self, names: &[&'static str]) -> Result<Map<String, Value>, String> {
        match self.take(names) {
            None => Ok(Map::new()),
            Some((_, Value::Object(map))) => Ok(map),
            Some((name, _)) => Err(format!("`{name}` must be a mapping")),
        }
    }

    /// Reads any scalar through its text, because a substituted variable is always a string.
    fn scalar<T>(
        &mut self,
        names: &[&'static str],
        kind: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let Some((name, value)) = self.take(names) else { return Ok(None) };
        let parsed = match value {
            Value::String(text) => parse(text.trim()),
            Value::Array(_) | Value::Object(_) => None,
            other => parse(&other.to_string()),
        };
        parsed.map(Some).ok_or_else(|| format!("`{name}` must be {kind}"))
    }

    /// A warning for each key that nobody asked for.
    pub fn unknown(self) -> impl Iterator<Item = String> {
        self.entry.into_iter().map(move |(key, _)| {
            let distances = self.known.iter().map(|known| (strsim::damerau_levenshtein(&key, known), known));
            match distances.min().filter(|(distance, _)| *distance <= 1 + key.len() / 4) {
                Some((_, likely)) => format!("unknown key `{key}` is ignored; did you mean `{likely}`?"),
                None => format!("unknown key `{key}` is ignored; fields for the provider go under `extra_body`"),
            }
        })
    }
}

fn parse_flag(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// Turns a string that spells a number or a flag into one.
fn unquote(value: Value) -> Value {
    let parsed = value.as_str().and_then(|text| text.parse::<Value>().ok());
    parsed.filter(|parsed| parsed.is_number() || parsed.is_boolean()).unwrap_or(value)
}

/// What shapes a request, in one of the two thinking modes.
#[derive(Clone, Default)]
pub struct Settings {
    pub max_tokens: Option<u64>,
    pub temperature: Option<f64>,
    pub effort: Option<String>,
    pub sampling: Map<String, Value>,
    /// Ollama's flag or level, or the Responses API's object.
    pub reasoning: Option<Value>,
    /// Gemini's.
    pub thinking_budget: Option<i64>,
    /// Laid over the request body.
    pub body: Map<String, Value>,
}

impl Settings {
    /// Reads the settings for thinking off and for thinking on.
    pub fn read(
        keys: &mut Keys,
        vendor: &Vendor,
        thinks: bool,
        warnings: &mut Vec<String>,
    ) -> Result<[Self; 2], String> {
        let mut enabled = keys.map(&["when_thinking_enabled"])?;
        let mut disabled = keys.map(&["when_thinking_disabled"])?;
        if let Some((_, thinking)) = keys.take(&["thinking"]) {
            merge(&mut enabled, json!({"thinking": thinking}));
        }
        let base = Self::default().with(vendor.body.map(|body| body())).overlaid(keys)?;
        if enabled.is_empty() && disabled.is_empty() {
            return Ok([false, true].map(|on| {
                let switch = vendor.switch.filter(|_| thinks).map(|switch| switch(on));
                let body = Self::default().with(switch).with(Some(base.body.clone().into())).body;
                Self { body, ..base.clone() }
            }));
        }
        if disabled.is_empty() {
            merge(&mut disabled, opposite(&enabled.clone().into()));
        }
        let mut mode = |block| {
            let mut keys = Keys::new(block);
            let settings = base.clone().overlaid(&mut keys);
            warnings.extend(keys.unknown());
            settings
        };
        Ok([mode(disabled)?, mode(enabled)?])
    }

    fn with(mut self, fields: Option<Value>) -> Self {
        merge(&mut self.body, fields.unwrap_or_default());
        self
    }

    fn overlaid(mut self, keys: &mut Keys) -> Result<Self, String> {
        let limit = ["max_completion_tokens", "max_output_tokens", "max_tokens", "max_tokens_to_sample", "num_predict"];
        if let Some(limit) = keys.count::<i64>(&limit)? {
            // Ollama's users write -1 for no limit.
            self.max_tokens = u64::try_from(limit).ok().filter(|limit| *limit > 0);
        }
        self.temperature = keys.number(&["temperature"])?.or(self.temperature);
        self.effort = keys.text(&["reasoning_effort", "thinking_level", "effort"])?.or(self.effort);
        self.reasoning = keys.take(&["reasoning"]).map(|(_, value)| unquote(value)).or(self.reasoning);
        self.thinking_budget = keys.count(&["thinking_budget"])?.or(self.thinking_budget);
        for name in SAMPLING {
            self.sampling.extend(keys.take(&[name]).map(|(name, value)| (name.to_owned(), unquote(value))));
        }
        if let Some((name, value)) = keys.take(&["keep_alive"]) {
            self.body.insert(name.into(), unquote(value));
        }
        let thinking = keys.map(&["thinking"])?;
        if !thinking.is_empty() {
            self.body
                .insert("thinking".into(), thinking.into_iter().map(|(key, value)| (key, unquote(value))).collect());
        }
        let mut arguments = keys.map(&["model_kwargs"])?;
        let nested = arguments.shift_remove("extra_body");
        self = self.with(Some(arguments.into())).with(nested).with(Some(keys.map(&["extra_body"])?.into()));
        if self.forbids_thinking() {
            // Providers refuse a budget next to `disabled`.
            self.body["thinking"] = json!({"type": "disabled"});
        }
        Ok(self)
    }

    /// Whether the body turns thinking off, which rules out an effort.
    pub fn forbids_thinking(&self) -> bool {
        self.body.get("thinking").is_some_and(|thinking| thinking["type"] == "disabled")
    }
}

/// The settings that undo those which turn thinking on.
fn opposite(enabled: &Value) -> Value {
    let switches = [
        ("/extra_body/thinking/type", json!("disabled")),
        ("/extra_body/chat_template_kwargs/enable_thinking", json!(false)),
        ("/extra_body/chat_template_kwargs/thinking", json!(false)),
        ("/extra_body/enable_thinking", json!(false)),
        ("/thinking/type", json!("disabled")),
    ];
    let found = switches.into_iter().find(|(path, _)| enabled.pointer(path).is_some());
    found.map_or(Value::Null, |(path, off)| path[1..].rsplit('/').fold(off, |inner, key| json!({key: inner})))
}
