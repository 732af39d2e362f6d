//! A thread as Markdown, for a person to read: what was said, and a line for each step between.

use std::fmt::Write;

use sika_core::{Entry, Event, Part, ThreadId};

use crate::{Harness, HarnessError};

impl Harness {
    /// The branch that the thread is on, from its start, whatever has been compacted.
    pub async fn markdown(&self, thread: &ThreadId) -> Result<String, HarnessError> {
        let record = self.store().thread(thread).await?;
        let title = record.title.as_deref().unwrap_or("Untitled").split_whitespace().collect::<Vec<_>>().join(" ");
        let text = format!("# {title}\n\n{}\n", record.created_at.strftime("%Y-%m-%d %H:%M UTC"));
        let page = self.store().fold(thread, None, Page { text, ..Page::default() }, Page::add).await?;
        Ok(page.text)
    }
}

#[derive(Default)]
struct Page {
    text: String,
    speaker: &'static str,
    is_in_list: bool,
}

impl Page {
    fn add(&mut self, entry: &Entry) {
        match &entry.event {
            Event::User(user) => {
                self.speaker = "";
                for part in &user.parts {
                    self.paragraph("User", if let Part::Text(text) = part { text } else { "*(an image)*" });
                }
            }
            Event::Reply(reply) => {
                self.paragraph("Sika", &reply.text);
                for call in &reply.calls {
                    self.step(&code(format!("{} {}", call.name, call.caption()).trim_end()));
                }
            }
            Event::Asked(question) => self.paragraph("Sika", question.value["text"].as_str().unwrap_or_default()),
            Event::Presented { paths } => paths.iter().for_each(|path| self.step(&format!("File: {}", code(path)))),
            Event::RunEnded(outcome) if let Some(message) = outcome.message() => {
                self.paragraph("Sika", &format!("> {}", message.replace('\n', "\n> ")));
            }
            _ => {}
        }
    }

    fn paragraph(&mut self, speaker: &'static str, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        self.heading(speaker);
        self.is_in_list = false;
        let _ = writeln!(self.text, "\n{}", text.trim_end());
        // A reply that was cut off inside a code block must not swallow the rest.
        if text.lines().filter(|line| line.starts_with("```")).count() % 2 == 1 {
            self.text += "```\n";
        }
    }

    fn step(&mut self, text: &str) {
        self.heading("Sika");
        let gap = if std::mem::replace(&mut self.is_in_list, true) { "" } else { "\n" };
        let _ = writeln!(self.text, "{gap}- {text}");
    }

    fn heading(&mut self, speaker: &'static str) {
        if std::mem::replace(&mut self.speaker, speaker) != speaker {
            self.is_in_list = false;
            let _ = writeln!(self.text, "\n## {speaker}");
        }
    }
}

/// `text` as a code span, whatever backticks it holds.
fn code(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{pad}{}{pad}{fence}", text.replace('\n', " "))
}
