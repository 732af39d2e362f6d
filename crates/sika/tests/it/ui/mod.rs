//! The routes that the web UI needs beyond a chat, and the chat in a terminal.
#![allow(clippy::unwrap_used)]

mod chat;
mod example;
mod export;
mod live_output;
mod settings;
mod timeline;

use serde_json::{Value, json};
use sika_testkit::{Api, Turn};

fn bash(command: &str) -> Turn {
    Turn::call("bash", json!({"command": command}))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Runs `prompt` to its end, and returns the run's path.
async fn play(server: &Api, thread: &str, prompt: &str, extra: Value) -> String {
    let run = server.start(thread, prompt, extra).await;
    server.settled(&run).await;
    run
}
