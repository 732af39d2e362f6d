//! A conversation as plain text, for a model that is to summarise or review it.

use std::fmt::Write;

use sika_core::{Message, estimate_tokens};

use crate::clip;

/// No message is cut shorter than this; past that point the middle of the whole is cut instead.
const LEAST_TOKENS: u64 = 60;

pub fn whole(messages: &[Message]) -> String {
    messages.iter().map(render).collect::<Vec<_>>().join("\n\n")
}

/// About `budget` tokens at most. The longest messages are shortened first.
pub fn within(messages: &[Message], budget: u64) -> String {
    let texts: Vec<String> = messages.iter().map(render).collect();
    let mut sizes: Vec<u64> = texts.iter().map(|text| estimate_tokens(text)).collect();
    sizes.sort_unstable();
    let (mut left, mut cap) = (budget, u64::MAX);
    for (remaining, size) in (1..=sizes.len() as u64).rev().zip(sizes) {
        if size > left / remaining {
            cap = (left / remaining).max(LEAST_TOKENS);
            break;
        }
        left -= size;
    }
    let texts: Vec<String> = texts.iter().map(|text| clip::to_tokens(text, cap)).collect();
    clip::to_tokens(&texts.join("\n\n"), budget + budget / 10)
}

fn render(message: &Message) -> String {
    match message {
        Message::User(user) => format!("[user]\n{}", user.text()),
        Message::Note(note) => format!("[note: {}]\n{}", note.topic, note.text),
        Message::Reply(reply) => reply.calls.iter().fold(format!("[agent]\n{}", reply.text), |mut text, call| {
            let _ = write!(text, "\n{}({})", call.name, call.arguments);
            text
        }),
        Message::ToolResult(result) => format!("[result of {}]\n{}", result.name, result.text),
    }
}
