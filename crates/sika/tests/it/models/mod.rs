//! Which model is called, what happens when it fails, and what the person is told.
#![allow(clippy::unwrap_used)]

mod choice;
mod doctor;
mod failures;
mod limits;

use serde_json::{Value, json};
use sika_testkit::{Fault, Home, ScriptedModel, Turn};

const TASK: &str = "Do the task.";

/// A home with a model of each name, all with the same key.
fn home(models: &[(&str, &ScriptedModel)], settings: Value) -> Home {
    let entry = |(name, provider): &(&str, &ScriptedModel)| json!({"name": name, "model": name, "use": "openai-compatible", "base_url": provider.url(), "api_key": "$SCRIPTED_KEY"});
    Home::new(models[0].1)
        .with_config(json!({"models": Vec::from_iter(models.iter().map(entry))}))
        .with_config(settings)
}

/// A reply that says which model gave it.
fn own_name() -> Turn {
    Turn::from_fn(|request| Turn::say(request["model"].as_str().unwrap()))
}

fn refusal(status: u16, message: &str) -> Fault {
    Fault::StatusWith { status, body: json!({"error": {"message": message}}).to_string(), retry_after: None }
}

/// A turn that no number of retries gets past.
fn always(fault: Fault) -> Turn {
    Turn::say("Never said in full.").faults(vec![fault; 50])
}
