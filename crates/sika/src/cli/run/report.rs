//! How a run came out: in words, as JSON and as an exit status.

use serde_json::{Value, json};
use sika::{Outcome, Question, RunId, ThreadId, Usage};

use super::display::say;
use super::files::Delivered;
use super::questions;
use super::watch::{Ending, INTERRUPTED};
use crate::cli::Places;

pub struct Report {
    pub thread: ThreadId,
    pub run: RunId,
    pub ending: Ending,
    pub questions: Vec<Question>,
    pub files: Delivered,
    pub usage: Usage,
}

impl Report {
    /// The status in JSON, and the exit status.
    pub fn verdict(&self) -> (&'static str, u8) {
        match self.ending {
            Ending::Ended(Outcome::Completed) if self.files.problems.is_empty() => ("success", 0),
            Ending::Ended(Outcome::Completed | Outcome::Failed { .. }) => ("error", 1),
            Ending::Ended(Outcome::Capped { .. }) => ("capped", 3),
            Ending::Ended(Outcome::TimedOut) => ("timeout", 3),
            Ending::Ended(Outcome::Paused) => ("paused", 4),
            Ending::Ended(Outcome::Cancelled) => ("cancelled", INTERRUPTED),
            Ending::Left(status) => ("stopped", status),
        }
    }

    pub fn json(&self, answer: &str) -> Value {
        let message = match &self.ending {
            Ending::Ended(outcome) => outcome.message(),
            Ending::Left(_) => None,
        };
        let mut usage = json!(self.usage);
        usage["cache_hit_rate"] = self.usage.cache_hit_rate().into();
        json!({
            "status": self.verdict().0,
            "answer": answer,
            "message": message.or(self.files.problems.first().map(String::as_str)),
            "files": self.files.copies.iter().map(|file| file.to_string_lossy()).collect::<Vec<_>>(),
            "questions": self.questions,
            "thread_id": self.thread,
            "run_id": self.run,
            "usage": usage,
        })
    }

    pub fn tell(&self, places: &Places) {
        let again = format!("sika run --thread {}{}", self.thread, places.as_options());
        self.files.copies.iter().for_each(|file| say(&format!("saved {}", file.display())));
        self.files.problems.iter().for_each(|problem| say(&format!("error: {problem}")));
        if !self.files.problems.is_empty() {
            say(&format!("Nothing is lost. To copy again: {again} --out DIR"));
        }
        match &self.ending {
            Ending::Ended(Outcome::Completed) => {}
            Ending::Ended(Outcome::Failed { message, .. }) => {
                say(&format!("error: {message}\nNothing is lost. To go on: {again}"))
            }
            Ending::Ended(outcome @ (Outcome::Capped { .. } | Outcome::TimedOut)) => {
                say(&format!("stopped: {}", outcome.message().unwrap_or_default()))
            }
            Ending::Ended(Outcome::Cancelled) => say(&format!("Cancelled. To go on: {again} \"what to do next\"")),
            Ending::Ended(Outcome::Paused) => {
                if questions::can_ask() {
                    // They have been asked, and the prompt is still on the line.
                    say("");
                } else {
                    self.questions.iter().for_each(|question| say(&questions::text(question)));
                }
                let how = self.questions.first().map_or("", questions::how_to_answer);
                say(&format!("Paused. To go on: {again}{how}"));
            }
            Ending::Left(_) => say(&format!("Stopped. To go on from here: {again}")),
        }
        if self.usage.total() > 0 {
            say(&spending(&self.usage));
        }
    }
}

pub fn spending(usage: &Usage) -> String {
    let Usage { input, output, cost, .. } = *usage;
    let cost = if cost > 0.0 { format!(", cost {cost:.4}") } else { String::new() };
    format!("{input} tokens in ({:.0}% cached), {output} out{cost}", usage.cache_hit_rate() * 100.0)
}
