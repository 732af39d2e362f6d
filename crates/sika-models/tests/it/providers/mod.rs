//! Mock providers that refuse what the real ones refuse. Each gives the same reply in its own
//! format: it thinks, says `TEXT` and calls its first two tools.

mod anthropic;
mod chat;
mod gemini;
mod ollama;
mod responses;

use std::sync::Arc;

use serde_json::{Value, json};
use sika_core::Model;

use crate::fixtures::{model, with};
use crate::server::{Answer, Request, Server};

pub const THOUGHT: [&str; 2] = ["Look at ", "both."];
pub const TEXT: [&str; 2] = ["好的, ", "\"on\" it.\n"];
pub const ARGUMENTS: [&str; 2] = [r#"{"path":"a.txt"}"#, r#"{"path":"图.png"}"#];
pub const SIGNATURE: &str = "c2lnbmVk";

pub type Verdict = Result<(), String>;

pub struct Provider {
    pub name: &'static str,
    entry: fn() -> Value,
    check: fn(&Request) -> Verdict,
    /// The reply's frames, given the names of the tools to call.
    pub stream: fn([&str; 2]) -> Vec<String>,
    /// The same reply, not streamed.
    pub whole: fn([&str; 2]) -> Value,
    /// A frame that reports an overloaded server.
    pub overloaded: fn() -> String,
    /// What in a request shows that the reply's reasoning came back.
    pub replayed: &'static str,
}

pub const ALL: [&Provider; 5] = [&chat::IT, &responses::IT, &anthropic::IT, &gemini::IT, &ollama::IT];

impl Provider {
    pub fn entry(&self) -> Value {
        let base = json!({"name": self.name, "supports_thinking": true, "supports_vision": true, "temperature": 1});
        with(base, (self.entry)())
    }

    pub async fn start(&'static self) -> (Server, Arc<dyn Model>) {
        let server = Server::start(|request| match (self.check)(request) {
            Ok(()) => Answer::chunks((self.stream)(tool_names(&request.body))),
            Err(reason) => Answer::new(400, json!({"error": {"message": reason}})),
        });
        let server = server.await;
        let model = model(&server, self.entry());
        (server, model)
    }
}

fn tool_names(body: &Value) -> [&str; 2] {
    let tools = body["tools"][0].get("functionDeclarations").unwrap_or(&body["tools"]);
    [0, 1].map(|index| text(&tools[index].get("function").unwrap_or(&tools[index])["name"]))
}

fn require(condition: bool, rule: &str) -> Verdict {
    if condition { Ok(()) } else { Err(rule.into()) }
}

fn only(object: &Value, allowed: &str) -> Verdict {
    let fields = object.as_object().ok_or(format!("{object} is not an object"))?;
    let extra = fields
        .iter()
        .find(|(key, value)| !allowed.split(' ').any(|name| name == *key) || (value.is_null() && *key != "content"));
    extra.map_or(Ok(()), |(key, _)| Err(format!("`{key}` is not permitted here")))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn identifier(value: &Value, limit: usize) -> Verdict {
    let plain = text(value).chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    require(plain && (1..=limit).contains(&text(value).len()), &format!("{value} does not match the pattern"))
}

fn tool_schema(schema: &Value) -> Verdict {
    let combined = ["anyOf", "oneOf", "allOf"].iter().any(|key| schema.get(key).is_some());
    require(schema["type"] == "object" && !combined, "parameters must be a plain object")?;
    let mut properties = schema["properties"].as_object().ok_or("object schema missing properties")?.values();
    require(properties.all(|one| one["type"] != "array" || one.get("items").is_some()), "array schema missing items")
}

/// The calls that await their results.
#[derive(Default)]
struct Pending(Vec<Value>);

impl Pending {
    fn call(&mut self, id: &Value) {
        self.0.push(id.clone());
    }

    fn answer(&mut self, id: &Value) -> Verdict {
        require(!self.0.is_empty() && self.0.remove(0) == *id, "a result answers no call")
    }

    fn settled(&self) -> Verdict {
        require(self.0.is_empty(), "a call has no result")
    }
}

fn data(event: Value) -> String {
    format!("data: {event}\n\n")
}

fn named(event: Value) -> String {
    format!("event: {}\n{}", text(&event["type"]), data(event.clone()))
}

fn parsed(arguments: &str) -> Value {
    arguments.parse().unwrap()
}
