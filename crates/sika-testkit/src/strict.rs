//! The rules that real providers hold a conversation to.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::Value;

/// The elements of a JSON array, or none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A message's text, whether its content is a string or a list of parts.
pub fn text(message: &Value) -> Cow<'_, str> {
    match &message["content"] {
        Value::String(text) => Cow::Borrowed(text),
        parts => items(parts).iter().filter_map(|part| part["text"].as_str()).collect(),
    }
}

/// Says why a provider would refuse these messages, if it would.
pub fn check(messages: &[Value]) -> Result<(), String> {
    if messages.is_empty() {
        return Err("the request has no messages".into());
    }
    let mut ledger = Ledger::default();
    for (position, message) in messages.iter().enumerate() {
        ledger.admit(position, message).map_err(|reason| format!("messages[{position}]: {reason}"))?;
    }
    ledger.settled()
}

#[derive(Default)]
struct Ledger<'a> {
    seen: HashSet<&'a str>,
    open: Vec<&'a str>,
}

impl<'a> Ledger<'a> {
    fn admit(&mut self, position: usize, message: &'a Value) -> Result<(), String> {
        let role = message["role"].as_str().unwrap_or_default();
        if role != "tool" {
            self.settled()?;
        }
        match role {
            "system" | "developer" if position > 0 => Err("a system message must come first".into()),
            "system" | "developer" | "user" => Ok(()),
            "assistant" => match items(&message["tool_calls"]) {
                [] if text(message).trim().is_empty() => Err("the assistant message is empty".into()),
                calls => calls.iter().try_for_each(|call| self.open(call)),
            },
            "tool" => self.close(message["tool_call_id"].as_str().unwrap_or_default()),
            _ => Err(format!("unknown role {role:?}")),
        }
    }

    fn open(&mut self, call: &'a Value) -> Result<(), String> {
        let id = call["id"].as_str().filter(|id| !id.is_empty()).ok_or("a call has no id")?;
        if !self.seen.insert(id) {
            return Err(format!("duplicate call id {id}"));
        }
        let arguments = call["function"]["arguments"].as_str().unwrap_or_default();
        if !serde_json::from_str::<Value>(arguments).is_ok_and(|arguments| arguments.is_object()) {
            return Err(format!("the arguments of {id} are not a JSON object"));
        }
        self.open.push(id);
        Ok(())
    }

    fn close(&mut self, id: &str) -> Result<(), String> {
        let position = self.open.iter().position(|open| *open == id);
        self.open.remove(position.ok_or_else(|| format!("the result for {id:?} answers no open call"))?);
        Ok(())
    }

    fn settled(&self) -> Result<(), String> {
        if self.open.is_empty() { Ok(()) } else { Err(format!("no result follows {}", self.open.join(", "))) }
    }
}
