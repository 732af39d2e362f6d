//! The card that DeerFlow's clients draw for a question.

use serde_json::{Value, json};

pub fn card(question: &Value, request_id: &str) -> Value {
    let options = |owner: &Value, prefix: &str| -> Vec<Value> {
        let labels = (1..).zip(owner["options"].as_array().into_iter().flatten());
        labels
            .map(|(number, label)| json!({"id": format!("{prefix}option-{number}"), "label": label, "value": label}))
            .collect()
    };
    let field = |field: &Value| {
        let name = field["name"].as_str().unwrap_or_default();
        let label = field["label"].as_str().unwrap_or(name);
        json!({"name": name, "label": label, "type": field["type"], "required": field["required"], "options": options(field, &format!("{name}-"))})
    };
    let fields: Vec<Value> = question["fields"].as_array().into_iter().flatten().map(field).collect();
    let mut card = json!({
        "version": 1,
        "kind": "human_input_request",
        "source": "ask_clarification",
        "request_id": request_id,
        "tool_call_id": question["tool_call_id"],
        "clarification_type": question["clarification_type"].as_str().unwrap_or("missing_info"),
        "question": question["question"],
        "context": question["context"],
        "input_mode": "free_text",
    });
    let options = options(question, "");
    if !fields.is_empty() {
        (card["version"], card["input_mode"], card["fields"]) = (2.into(), "form".into(), fields.into());
    } else if !options.is_empty() {
        (card["input_mode"], card["options"]) = ("choice_with_other".into(), options.into());
    }
    card
}
