//! The messages that the model sees, and their size. They only grow, except by compaction.

use std::collections::HashMap;
use std::sync::Arc;

use crate::{Message, Note, Part, Summary, ToolResult, UserMessage};

#[derive(Clone, Debug, Default)]
pub struct Context {
    messages: Vec<Message>,
    estimate: u64,
    /// By how much the provider's latest count of a whole request exceeded `estimate`.
    excess: Option<i64>,
}

impl Context {
    /// The topic of the note that holds a summary.
    pub const SUMMARY: &str = "summary";

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The estimated tokens of the messages alone.
    pub fn estimate(&self) -> u64 {
        self.estimate
    }

    /// The tokens of the next request. `overhead`, an estimate of the system prompt and tools, is
    /// used until the provider has counted a request.
    pub fn tokens(&self, overhead: u64) -> u64 {
        // A count far below the estimate is of a prompt that the provider cut short, or of part of it.
        let counted = self.excess.map(|excess| self.estimate.saturating_add_signed(excess).max(self.estimate / 2));
        counted.unwrap_or(self.estimate + overhead)
    }

    /// The latest note on `topic` that the model can still see.
    pub fn note(&self, topic: &str) -> Option<&Note> {
        self.messages.iter().rev().find_map(|message| match message {
            Message::Note(note) if note.topic == topic => Some(&**note),
            _ => None,
        })
    }

    pub(crate) fn push(&mut self, message: Message) {
        self.estimate += message.estimated_tokens();
        self.messages.push(message);
    }

    /// Takes in the provider's count of the request that was made from the present messages.
    pub(crate) fn counted(&mut self, input_tokens: u64) {
        if input_tokens > 0 {
            self.excess = i64::try_from(input_tokens).ok().map(|counted| counted - self.estimate as i64);
        }
    }

    pub(crate) fn offload(&mut self, stubs: &[(String, String)]) {
        let stubs: HashMap<&str, &str> = stubs.iter().map(|(id, text)| (id.as_str(), text.as_str())).collect();
        let shorten = |message: Message| match &message {
            Message::ToolResult(result) if let Some(stub) = stubs.get(result.id.as_str()) => {
                Message::ToolResult(Arc::new(ToolResult {
                    text: (*stub).into(),
                    images: Vec::new(),
                    ..(**result).clone()
                }))
            }
            Message::User(user) if let Some(stub) = stubs.get(user.id.as_str()) => {
                let images = user.parts.iter().filter(|part| matches!(part, Part::Image(_))).cloned();
                let parts = std::iter::once(Part::Text((*stub).into())).chain(images).collect();
                Message::User(Arc::new(UserMessage { id: user.id.clone(), parts, labels: user.labels.clone() }))
            }
            _ => message,
        };
        std::mem::take(self).messages.into_iter().for_each(|message| self.push(shorten(message)));
    }

    pub(crate) fn summarize(&mut self, summary: &Summary) {
        let old = std::mem::take(self).messages;
        // A cut between a call and its results moves past the results.
        let is_result = |place: &usize| matches!(old[*place], Message::ToolResult(_));
        let cut = (summary.replaces..old.len()).find(|place| !is_result(place)).unwrap_or(old.len());

        self.push(Message::Note(Arc::new(Note { topic: Self::SUMMARY.into(), text: summary.text.clone() })));
        for (place, message) in old.into_iter().enumerate() {
            let stands_alone = matches!(message, Message::User(_) | Message::Note(_));
            if place >= cut || (stands_alone && summary.keeps.contains(&place)) {
                self.push(message);
            }
        }
    }
}
