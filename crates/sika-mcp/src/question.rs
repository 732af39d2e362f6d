//! A server's question to the user in the middle of a call: what MCP calls elicitation.

use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sika_core::{new_id, schema};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub id: String,
    pub message: String,
    /// The form to fill in, as a JSON Schema of a flat object.
    pub form: Value,
    /// A page to visit instead.
    pub url: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Accept(Map<String, Value>),
    Decline,
    /// Nobody was there to ask.
    Cancel,
}

impl Question {
    pub(crate) fn new(request: ElicitRequestParams) -> Self {
        let request = json!(request);
        let text = |key: &str| request[key].as_str().map(str::to_owned);
        let form = request["requestedSchema"].clone();
        Self { id: new_id(), message: text("message").unwrap_or_default(), form, url: text("url") }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        (&self.message, &self.form, &self.url) == (&other.message, &other.form, &other.url)
    }

    /// The form's fields, by name.
    pub fn fields(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.form["properties"].as_object().into_iter().flatten()
    }

    pub fn requires(&self, field: &str) -> bool {
        self.form["required"].as_array().is_some_and(|names| names.iter().any(|name| name == field))
    }

    /// The values that a field, or each of its items, may take. Empty if it is free.
    pub fn choices(field: &Value) -> Vec<&Value> {
        let field = field.get("items").unwrap_or(field);
        let listed = ["enum", "oneOf", "anyOf"].into_iter().filter_map(|key| field[key].as_array()).flatten();
        listed.map(|choice| choice.get("const").unwrap_or(choice)).collect()
    }

    /// Checks the values against the form, and fills in its defaults.
    pub fn accept(&self, values: Map<String, Value>) -> Result<Answer, String> {
        let mut values = Value::Object(values);
        schema::coerce(&mut values, &self.form);
        let mut accepted = Map::new();
        for (name, field) in self.fields() {
            let Some(value) = values.get(name).filter(|value| !value.is_null()).or(field.get("default")) else {
                if self.requires(name) {
                    return Err(format!("the server needs a value for `{name}`"));
                }
                continue;
            };
            let (choices, given) =
                (Self::choices(field), value.as_array().map_or(std::slice::from_ref(value), |all| all));
            if !choices.is_empty() && !given.iter().all(|each| choices.contains(&each)) {
                return Err(format!("`{name}` must be among {}", json!(choices)));
            }
            accepted.insert(name.clone(), value.clone());
        }
        Ok(Answer::Accept(accepted))
    }

    pub(crate) fn result(&self, answer: Answer) -> ElicitResult {
        match answer {
            Answer::Accept(_) if self.url.is_some() => ElicitResult::new(ElicitationAction::Accept),
            Answer::Accept(values) => ElicitResult::new(ElicitationAction::Accept).with_content(values.into()),
            Answer::Decline => ElicitResult::new(ElicitationAction::Decline),
            Answer::Cancel => ElicitResult::new(ElicitationAction::Cancel),
        }
    }
}
