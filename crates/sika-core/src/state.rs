//! The fold that the loop runs on: the model's context, and what comes next.
//!
//! Whatever the entries, the context is one that a strict provider accepts: no blank reply, and
//! each call directly followed by exactly one result.

use std::collections::HashMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Entry, Event, Message, Reply, Seq, ToolCall, ToolOutput, ToolResult, Usage};

#[derive(Clone, Debug, Default)]
pub struct ThreadState {
    head: Seq,
    context: Vec<Message>,
    open: Option<OpenTurn>,
    awaiting_reply: bool,
    values: HashMap<String, Value>,
    presented: Vec<String>,
    run: RunSoFar,
}

/// A reply whose calls are not all answered. It joins the context once they are.
#[derive(Clone, Debug)]
struct OpenTurn {
    reply: Arc<Reply>,
    progress: Vec<Progress>,
    /// Notes that came between the calls and their results.
    held: Vec<Message>,
}

#[derive(Clone, Debug)]
enum Progress {
    Waiting,
    Started,
    Done(Arc<ToolResult>),
}

#[derive(Clone, Debug, Default)]
struct RunSoFar {
    turns: u32,
    usage: Usage,
    last_reply: Option<Arc<Reply>>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    CallModel,
    RunTools(Vec<ToolCall>),
    Finish,
}

impl ThreadState {
    pub fn apply(&mut self, entry: &Entry) {
        self.head = entry.seq;
        match &entry.event {
            Event::RunStarted => self.run = RunSoFar::default(),
            Event::User(message) => {
                self.close_turn();
                self.push(Message::User(message.clone()));
            }
            Event::Note(note) => match &mut self.open {
                Some(turn) => turn.held.push(Message::Note(note.clone())),
                None => self.push(Message::Note(note.clone())),
            },
            Event::Reply(reply) => self.apply_reply(reply),
            Event::ToolStarted { call_id } => self.advance(call_id, Progress::Started),
            Event::ToolResult(result) => self.advance(&result.call_id, Progress::Done(result.clone())),
            Event::Presented { paths } => {
                for path in paths {
                    if !self.presented.contains(path) {
                        self.presented.push(path.clone());
                    }
                }
            }
            Event::Set { key, value: Value::Null } => drop(self.values.remove(key)),
            Event::Set { key, value } => drop(self.values.insert(key.clone(), value.clone())),
            Event::Retry(_) | Event::RunEnded(_) => {}
        }
    }

    pub fn next_step(&self) -> Step {
        match &self.open {
            Some(_) => Step::RunTools(self.open_calls().map(|(call, _)| call.clone()).collect()),
            None if self.awaiting_reply => Step::CallModel,
            None => Step::Finish,
        }
    }

    pub fn head(&self) -> Seq {
        self.head
    }

    pub fn context(&self) -> &[Message] {
        &self.context
    }

    /// The value of the latest [`Event::Set`] with this key.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        T::deserialize(self.values.get(key)?).ok()
    }

    /// Every file handed to the user, in order.
    pub fn presented(&self) -> &[String] {
        &self.presented
    }

    /// Model replies in the current run.
    pub fn turns(&self) -> u32 {
        self.run.turns
    }

    pub fn run_usage(&self) -> Usage {
        self.run.usage
    }

    /// The latest reply of the current run.
    pub fn last_reply(&self) -> Option<&Arc<Reply>> {
        self.run.last_reply.as_ref()
    }

    /// The unanswered calls, each with whether it was started.
    pub fn open_calls(&self) -> impl Iterator<Item = (&ToolCall, bool)> {
        self.open.iter().flat_map(|turn| turn.reply.calls.iter().zip(&turn.progress)).filter_map(|(call, progress)| {
            match progress {
                Progress::Waiting => Some((call, false)),
                Progress::Started => Some((call, true)),
                Progress::Done(_) => None,
            }
        })
    }

    fn push(&mut self, message: Message) {
        self.awaiting_reply = !matches!(message, Message::Reply(_));
        self.context.push(message);
    }

    fn apply_reply(&mut self, reply: &Arc<Reply>) {
        self.close_turn();
        self.run.turns += 1;
        self.run.usage += reply.usage;
        self.run.last_reply = Some(reply.clone());
        self.awaiting_reply = false;
        if !reply.calls.is_empty() {
            let progress = vec![Progress::Waiting; reply.calls.len()];
            self.open = Some(OpenTurn { reply: reply.clone(), progress, held: Vec::new() });
        } else if !reply.is_blank() {
            self.push(Message::Reply(reply.clone()));
        }
    }

    /// Moves an open call on. An entry about any other call is ignored.
    fn advance(&mut self, call_id: &str, to: Progress) {
        let Some(turn) = &mut self.open else { return };
        let mut calls = turn.reply.calls.iter().zip(&mut turn.progress);
        if let Some((_, progress)) = calls.find(|(call, now)| call.id == call_id && !matches!(now, Progress::Done(_))) {
            *progress = to;
        }
        if self.open_calls().next().is_none() {
            self.close_turn();
        }
    }

    fn close_turn(&mut self) {
        let Some(turn) = self.open.take() else { return };
        self.push(Message::Reply(turn.reply.clone()));
        for (call, progress) in turn.reply.calls.iter().zip(turn.progress) {
            self.push(Message::ToolResult(match progress {
                Progress::Done(result) => result,
                unanswered => {
                    let output = ToolOutput::unfinished(matches!(unanswered, Progress::Started));
                    Arc::new(ToolResult { id: call.id.clone(), ..output.into_result(call).0 })
                }
            }));
        }
        turn.held.into_iter().for_each(|note| self.push(note));
    }
}
