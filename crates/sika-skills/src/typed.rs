//! The inputs and outputs of a typed skill. Only what is checked here can be declared.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Fields(IndexMap<String, Field>);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Field {
    #[serde(rename = "type")]
    kind: Kind,
    description: Option<String>,
    /// Unless it has a default.
    required: Option<bool>,
    default: Option<Value>,
    #[serde(rename = "enum")]
    choices: Option<Vec<Value>>,
    minimum: Option<f64>,
    maximum: Option<f64>,
    items: Option<Box<Field>>,
    properties: Option<Fields>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    String,
    Integer,
    Number,
    Boolean,
    Array,
    Object,
    /// The path of a file that exists.
    File,
}

impl Fields {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// As a JSON Schema.
    pub fn schema(&self) -> Value {
        let properties: Map<_, _> = self.0.iter().map(|(name, field)| (name.clone(), field.schema())).collect();
        let required: Vec<_> = self.0.iter().filter(|(_, field)| field.is_required()).map(|(name, _)| name).collect();
        json!({"type": "object", "properties": properties, "required": required})
    }

    /// Checks `value` and fills in its defaults. Returns the paths that it gives as files.
    pub fn accept(&self, value: &mut Value) -> Result<Vec<String>, String> {
        let mut files = Vec::new();
        self.accept_at("", value.as_object_mut().ok_or("it is not a JSON object")?, &mut files)?;
        Ok(files)
    }

    fn accept_at(&self, prefix: &str, given: &mut Map<String, Value>, files: &mut Vec<String>) -> Result<(), String> {
        given.retain(|_, value| !value.is_null());
        if let Some(name) = given.keys().find(|name| !self.0.contains_key(*name)) {
            let known: Vec<&str> = self.0.keys().map(String::as_str).collect();
            return Err(format!("there is no field `{prefix}{name:.64}`; the fields are: {}", known.join(", ")));
        }
        for (name, field) in &self.0 {
            if let Some(default) = &field.default {
                given.entry(name).or_insert_with(|| default.clone());
            }
            match given.get_mut(name) {
                Some(value) => field.accept(&format!("{prefix}{name}"), value, files)?,
                None if field.is_required() => return Err(format!("`{prefix}{name}` is missing")),
                None => {}
            }
        }
        Ok(())
    }

    /// Refuses a declaration that contradicts itself.
    pub(crate) fn check(&self, at: &str) -> Result<(), String> {
        self.0.iter().try_for_each(|(name, field)| field.check(&format!("{at}.{name}")))
    }
}

impl Field {
    fn is_required(&self) -> bool {
        self.default.is_none() && self.required != Some(false)
    }

    fn schema(&self) -> Value {
        let mut schema = self.properties.as_ref().map_or(json!({"type": self.kind}), Fields::schema);
        let mut description = self.description.clone();
        if self.kind == Kind::File {
            schema["type"] = "string".into();
            description = Some(description.map_or("A file's path".into(), |text| text + " (a file's path)"));
        }
        let stated = [
            ("description", json!(description)),
            ("default", json!(self.default)),
            ("enum", json!(self.choices)),
            ("minimum", json!(self.minimum)),
            ("maximum", json!(self.maximum)),
            ("items", json!(self.items.as_ref().map(|items| items.schema()))),
        ];
        stated.into_iter().filter(|(_, value)| !value.is_null()).for_each(|(key, value)| schema[key] = value);
        schema
    }

    fn accept(&self, at: &str, value: &mut Value, files: &mut Vec<String>) -> Result<(), String> {
        let unlike =
            |wanted: String, value: &Value| Err(format!("`{at}` must be {wanted}, not {:.80}", value.to_string()));
        if let Some(choices) = self.choices.as_ref().filter(|choices| !choices.contains(value)) {
            return unlike(format!("one of {}", json!(choices)), value);
        } else if let Some((least, _)) = self.minimum.zip(value.as_f64()).filter(|(least, number)| number < least) {
            return unlike(format!("at least {least}"), value);
        } else if let Some((most, _)) = self.maximum.zip(value.as_f64()).filter(|(most, number)| number > most) {
            return unlike(format!("at most {most}"), value);
        }
        match (self.kind, value) {
            (Kind::String, Value::String(_)) | (Kind::Number, Value::Number(_)) | (Kind::Boolean, Value::Bool(_)) => {}
            (Kind::Integer, Value::Number(number)) if number.as_f64().is_some_and(|number| number.fract() == 0.0) => {}
            (Kind::File, Value::String(path)) => files.push(path.clone()),
            (Kind::Array, Value::Array(values)) => {
                for (items, (index, value)) in self.items.iter().cycle().zip(values.iter_mut().enumerate()) {
                    items.accept(&format!("{at}[{index}]"), value, files)?;
                }
            }
            (Kind::Object, Value::Object(given)) => {
                self.properties.iter().try_for_each(|fields| fields.accept_at(&format!("{at}."), given, files))?;
            }
            (kind, value) => return unlike(format!("of type {}", json!(kind)), value),
        }
        Ok(())
    }

    fn check(&self, at: &str) -> Result<(), String> {
        let is_numeric = matches!(self.kind, Kind::Integer | Kind::Number);
        if self.items.is_some() != (self.kind == Kind::Array) {
            return Err(format!("`{at}`: an array, and only an array, has `items`"));
        } else if self.properties.is_some() && self.kind != Kind::Object {
            return Err(format!("`{at}`: only an object has `properties`"));
        } else if self.minimum.or(self.maximum).is_some() && !is_numeric {
            return Err(format!("`{at}`: only a number has a `minimum` or `maximum`"));
        }
        for mut value in self.default.iter().chain(self.choices.iter().flatten()).cloned() {
            self.accept(at, &mut value, &mut Vec::new())?;
        }
        self.items.iter().try_for_each(|items| items.check(at))?;
        self.properties.iter().try_for_each(|fields| fields.check(at))
    }
}
