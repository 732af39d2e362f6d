//! Tool arguments: a small schema out, a lenient reading in.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::{ToolError, ToolSpec};

/// The optional argument that clients show as a call's caption.
const CAPTION: &str = "description";

/// The schema of `T`, less whatever costs tokens and tells a model nothing.
pub(crate) fn schema<T: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft07().with_transform(RecursiveTransform(trim));
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("description");

    let mut properties = Map::new();
    properties.insert(CAPTION.into(), json!({"type": "string", "description": "Short caption shown to the user"}));
    if let Some(Value::Object(own)) = schema.remove("properties") {
        properties.extend(own);
    }
    schema.insert("properties".into(), properties.into());
    schema.to_value()
}

fn trim(schema: &mut schemars::Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|key, value| match key.as_str() {
        "title" | "format" => false,
        "default" => !value.is_null(),
        "minimum" => value != 0,
        _ => true,
    });
    // An optional argument is one that may be left out, so it need not be nullable too.
    for key in ["type", "enum"] {
        if let Some(Value::Array(choices)) = schema.get_mut(key) {
            choices.retain(|choice| !choice.is_null() && (key == "enum" || choice != "null"));
        }
    }
    if let Some(kind) = schema.get_mut("type")
        && let Some([only]) = kind.as_array().map(Vec::as_slice)
    {
        *kind = only.clone();
    }
}

pub(crate) fn read<T: DeserializeOwned>(arguments: Map<String, Value>, spec: &ToolSpec) -> Result<T, ToolError> {
    let mut arguments = Value::Object(arguments);
    coerce(&mut arguments, &spec.parameters);
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        ToolError::Failed(match error.path().to_string().as_str() {
            "." => format!("bad arguments for {}: {}", spec.name, error.inner()),
            field => format!("bad argument `{field}` for {}: {}", spec.name, error.inner()),
        })
    })
}

/// Mends values of the wrong type where the schema leaves only one reading.
fn coerce(value: &mut Value, schema: &Value) {
    if let Some(mended) = schema["type"].as_str().and_then(|kind| convert(value, kind)) {
        *value = mended;
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| coerce(item, &schema["items"])),
        Value::Object(fields) => fields.retain(|name, field| {
            let property = &schema["properties"][name];
            let required = schema["required"].as_array().is_some_and(|names| names.iter().any(|other| other == name));
            if !required && property.is_object() && means_absent(field, property) {
                return false;
            }
            coerce(field, property);
            true
        }),
        _ => {}
    }
}

fn means_absent(value: &Value, schema: &Value) -> bool {
    match value.as_str() {
        Some("null" | "None" | "undefined") => true,
        Some("") => schema["type"] != "string" || schema["enum"].is_array(),
        _ => value.is_null(),
    }
}

fn convert(value: &Value, wanted: &str) -> Option<Value> {
    match (wanted, value) {
        ("string", Value::Number(_) | Value::Bool(_)) => Some(value.to_string().into()),
        ("string", Value::Object(_)) => serde_json::to_string_pretty(value).ok().map(Value::from),
        ("boolean", Value::String(text)) => text.trim().to_lowercase().parse::<bool>().ok().map(Value::from),
        ("boolean", Value::Number(number)) => number.as_u64().filter(|n| *n <= 1).map(|n| (n == 1).into()),
        ("integer", Value::Number(number)) if number.is_f64() => {
            number.as_f64().filter(|n| n.fract() == 0.0).map(|n| (n as i64).into())
        }
        ("integer" | "number", Value::String(text)) => {
            let number = serde_json::from_str(text).ok().filter(Value::is_number)?;
            convert(&number, wanted).or(Some(number))
        }
        ("object", Value::String(text)) => serde_json::from_str(text).ok().filter(Value::is_object),
        ("array", Value::String(text)) if text.trim_start().starts_with('[') => serde_json::from_str(text).ok(),
        ("array", Value::String(_) | Value::Object(_)) => Some(json!([value])),
        _ => None,
    }
}
