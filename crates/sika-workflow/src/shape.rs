//! Holds a value to the everyday part of JSON Schema: `type`, `enum`, `required`, `properties`,
//! `additionalProperties`, `items`, `minimum` and `maximum`.

use serde_json::Value;
use sika_core::schema;

/// The value, mended where the schema leaves only one reading, or what is wrong with it.
pub fn fit(mut value: Value, schema: &Value) -> Result<Value, String> {
    schema::coerce(&mut value, schema);
    check(&value, schema, "").map(|()| value)
}

pub(crate) fn check(value: &Value, schema: &Value, path: &str) -> Result<(), String> {
    let wrong = |wanted: String| {
        let subject = if path.is_empty() { "it".into() } else { format!("`{path}`") };
        Err(format!("{subject} must be {wanted}, not {}", brief(value)))
    };
    let kinds = schema.get("type").map(|kind| kind.as_array().map_or(std::slice::from_ref(kind), Vec::as_slice));
    if kinds.is_some_and(|kinds| !kinds.iter().any(|kind| is_of(value, kind))) {
        return wrong(format!("of type {}", schema["type"]));
    } else if schema["enum"].as_array().is_some_and(|choices| !choices.contains(value)) {
        return wrong(format!("one of {}", schema["enum"]));
    } else if value.as_f64().zip(schema["minimum"].as_f64()).is_some_and(|(number, least)| number < least) {
        return wrong(format!("at least {}", schema["minimum"]));
    } else if value.as_f64().zip(schema["maximum"].as_f64()).is_some_and(|(number, most)| number > most) {
        return wrong(format!("at most {}", schema["maximum"]));
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        check(item, &schema["items"], &format!("{path}[{index}]"))?;
    }
    let Some(fields) = value.as_object() else { return Ok(()) };
    let below = |name: &str| if path.is_empty() { name.into() } else { format!("{path}.{name}") };
    for (name, field) in fields {
        match schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]) {
            Value::Bool(false) => return Err(format!("`{:.64}` is not expected", below(name))),
            property => check(field, property, &below(name))?,
        }
    }
    let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    required
        .find(|name| !fields.contains_key(*name))
        .map_or(Ok(()), |name| Err(format!("`{}` is missing", below(name))))
}

fn is_of(value: &Value, kind: &Value) -> bool {
    match kind.as_str().unwrap_or("null") {
        "string" => value.is_string(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => value.is_null(),
    }
}

/// Enough of a value to know it by.
pub(crate) fn brief(value: &Value) -> String {
    format!("{:.80}", value.to_string())
}
