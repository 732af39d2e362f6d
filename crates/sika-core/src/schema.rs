//! JSON Schemas derived from Rust types: a small schema out, a lenient reading in.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

/// The schema of `T`, less whatever costs tokens and tells a model nothing.
pub fn of<T: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft07().with_transform(RecursiveTransform(trim));
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("description");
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

/// Mends values of the wrong type where the schema leaves only one reading.
pub fn coerce(value: &mut Value, schema: &Value) {
    if let Some(mended) = schema["type"].as_str().and_then(|kind| convert(value, kind)) {
        *value = mended;
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| coerce(item, &schema["items"])),
        Value::Object(fields) => fields.retain(|name, field| {
            let property = schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
            let required = schema["required"].as_array().is_some_and(|names| names.iter().any(|other| other == name));
            if !required && schema["properties"].get(name).is_some() && means_absent(field, property) {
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
        ("boolean", Value::String(_)) if value == "1" || value == "0" => Some((value == "1").into()),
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
