//! LangGraph's state values, as a fold of the journal. The messages are the whole transcript,
//! whatever compaction has done to the model's view.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use sika_core::{Entry, Event, Outcome, Question, Seq, ThreadId, Todo, ToolCall, ToolResult};
use sika_harness::Goal;
use sika_store::StoreError;

use super::message;
use crate::App;

#[derive(Default)]
pub struct Values {
    pub head: Seq,
    pub parent: Seq,
    pub at: Option<Timestamp>,
    pub questions: Vec<Question>,
    messages: Vec<Box<RawValue>>,
    open_calls: Vec<ToolCall>,
    is_unfinished: bool,
    artifacts: Vec<String>,
    title: Option<String>,
    todos: Option<Vec<Todo>>,
    goal: Option<Value>,
}

#[derive(Serialize)]
pub struct View<'a> {
    messages: &'a [Box<RawValue>],
    artifacts: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    todos: Option<&'a Vec<Todo>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    goal: Option<&'a Value>,
    #[serde(rename = "__interrupt__", skip_serializing_if = "<[_]>::is_empty")]
    questions: &'a [Question],
}

impl Values {
    pub async fn load(app: &App, thread: &ThreadId, until: Option<Seq>) -> Result<Self, StoreError> {
        app.harness.store().fold(thread, until, Self::default(), |values, entry| _ = values.apply(entry)).await
    }

    /// Returns whether the view has changed.
    pub fn apply(&mut self, entry: &Entry) -> bool {
        (self.head, self.parent, self.at) = (entry.seq, entry.parent, Some(entry.at));
        let before = self.messages.len();
        self.track_turn(&entry.event);
        self.messages.extend(message::of(entry).and_then(|message| to_raw_value(&message).ok()));
        match &entry.event {
            Event::Presented { paths } => {
                let new: Vec<String> = paths.iter().filter(|path| !self.artifacts.contains(path)).cloned().collect();
                self.artifacts.extend(new);
            }
            Event::Title(title) => self.title = Some(title.clone()),
            Event::Todos(todos) => self.todos = Some(todos.clone()),
            Event::Set { key, value } if key == Goal::KEY => {
                self.goal = Some(value.clone()).filter(Value::is_object);
                self.goal.iter_mut().for_each(|goal| goal["status"] = "active".into());
            }
            Event::Asked(question) => self.questions.push(question.clone()),
            Event::Answered { question, .. } => self.questions.retain(|open| open.id != *question),
            _ => return self.messages.len() > before,
        }
        true
    }

    fn track_turn(&mut self, event: &Event) {
        match event {
            Event::RunStarted => self.is_unfinished = true,
            Event::RunEnded(Outcome::Paused) => {}
            Event::RunEnded(_) => (self.is_unfinished, self.questions) = (false, Vec::new()),
            Event::ToolResult(result) => self.open_calls.retain(|call| call.id != result.call_id),
            // A message sent to a paused thread passes over the calls that were waiting.
            Event::User(_) | Event::Reply(_) => {
                let passed_over =
                    self.open_calls.drain(..).map(|call| message::tool(&ToolResult::unfinished(&call, false)));
                self.messages.extend(passed_over.filter_map(|message| to_raw_value(&message).ok()));
                self.questions.clear();
                if let Event::Reply(reply) = event {
                    self.open_calls.clone_from(&reply.calls);
                }
            }
            _ => {}
        }
    }

    /// The node that a running or paused thread takes next.
    pub fn next(&self) -> Option<&'static str> {
        self.is_unfinished.then_some(if self.open_calls.is_empty() { "model" } else { "tools" })
    }

    pub fn view(&self) -> View<'_> {
        let Self { messages, artifacts, title, todos, goal, questions, .. } = self;
        View { messages, artifacts, title: title.as_ref(), todos: todos.as_ref(), goal: goal.as_ref(), questions }
    }
}
