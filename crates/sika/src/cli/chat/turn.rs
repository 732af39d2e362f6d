//! One turn of the chat: its runs, their questions and their files.

use anyhow::Result;
use serde_json::{Map, Value};
use sika::{Entry, Event, Outcome, Question, RunRecord, Seq, Task, ThreadState, ToolCall, Usage, WhenBusy};

use super::Session;
use super::line::{BAD, DIM, GOOD, NOTICE};
use super::prompt::Typed;
use crate::cli::run::files::Delivery;
use crate::cli::run::watch::{Ending, watch};
use crate::cli::run::{questions, report};

/// How many of a thread's latest turns are shown on coming back to it.
const RECALLED_TURNS: usize = 3;

impl Session {
    /// Shows the latest turns that are not on the screen, up to the entry `before`.
    pub(super) async fn recall(&mut self, before: Option<Seq>) -> Result<()> {
        let seen = self.seen;
        let gather = move |(entries, turns): &mut (Vec<Entry>, usize), entry: Entry| {
            let is_new = entry.seq > seen;
            *turns += usize::from(matches!(entry.event, Event::User(_)));
            entries.extend(is_new.then_some(entry));
            is_new && *turns < RECALLED_TURNS
        };
        let from = before.map(|seq| seq - 1);
        let (entries, _) = self.harness.store().fold_back(&self.thread, from, Default::default(), gather).await?;
        entries.iter().rev().for_each(|entry| self.view.recall(&entry.event));
        self.view.presented.clear();
        self.seen = entries.first().map_or(seen, |last| last.seq);
        Ok(())
    }

    /// Answers the thread's questions or, if it has none, goes on with what was left.
    pub(super) async fn go_on(&mut self) -> Result<()> {
        self.require_thread().await?;
        let asked = self.harness.state(&self.thread, |state| state.questions().to_vec()).await?;
        let mut task = Task::on(self.thread.clone());
        task.answer = self.ask(&asked).await?;
        if asked.is_empty() || task.answer.is_some() { self.send(task).await } else { Ok(()) }
    }

    pub(super) async fn send(&mut self, task: Task) -> Result<()> {
        self.harness.store().create_thread(self.thread.clone(), Default::default()).await?;
        // Another client may have written meanwhile.
        self.recall(None).await?;
        let delivery = Delivery::prepare(&self.harness, &self.thread, &self.out).await?;
        let run = self.submit(task).await?;
        self.attend(run, &delivery).await
    }

    async fn submit(&mut self, mut task: Task) -> Result<RunRecord> {
        let open = |state: &ThreadState| state.open_calls().map(|(call, _)| call.clone()).collect();
        let open: Vec<ToolCall> =
            if task.input.is_empty() { self.harness.state(&self.thread, open).await? } else { Vec::new() };
        task.when_busy = WhenBusy::Enqueue;
        let run = self.harness.submit(task.with_options(self.options.clone())).await?;
        self.view.screen.gap();
        self.view.begin(&open);
        Ok(run)
    }

    /// Watches the run, and those that go on from it as the person answers its questions.
    pub(super) async fn attend(&mut self, mut run: RunRecord, delivery: &Delivery) -> Result<()> {
        let mut usage = Usage::default();
        loop {
            let outcome = match watch(&self.harness, &run, &mut self.view, &mut self.signals).await? {
                Ending::Ended(outcome) => outcome,
                Ending::Left(status) => {
                    self.exit = Some(status);
                    return Ok(());
                }
            };
            let ended = self.harness.store().run(&run.id).await?;
            self.seen = ended.last_seq.unwrap_or(self.seen);
            usage += ended.usage.total;
            let delivered = delivery.copy(&std::mem::take(&mut self.view.presented));
            delivered.copies.iter().for_each(|file| self.view.screen.say(GOOD, &format!("Saved {}", file.display())));
            delivered.problems.iter().for_each(|problem| self.view.screen.say(BAD, &format!("error: {problem}")));
            let asked = self.harness.state(&self.thread, |state| state.questions().to_vec()).await?;
            let mut task = Task::on(self.thread.clone());
            task.answer = self.ask(&asked).await?;
            if task.answer.is_none() {
                if asked.is_empty() {
                    self.tell(&outcome);
                }
                self.view.screen.say(DIM, &if usage.total() > 0 { report::spending(&usage) } else { String::new() });
                return Ok(());
            }
            run = self.submit(task).await?;
        }
    }

    pub(super) fn tell(&mut self, outcome: &Outcome) {
        match outcome {
            Outcome::Completed => {}
            Outcome::Failed { message, .. } => self.view.screen.say(BAD, &format!("{message}\n/continue tries again.")),
            Outcome::Cancelled => self.view.screen.say(NOTICE, "Stopped. The work so far is kept."),
            Outcome::Paused => self.view.screen.say(NOTICE, "Paused. /continue goes on."),
            Outcome::Capped { .. } | Outcome::TimedOut => {
                self.view.screen.say(NOTICE, outcome.message().unwrap_or_default())
            }
        }
    }

    /// The answers by question id. `None` if there is no question, or the person put one off.
    async fn ask(&mut self, asked: &[Question]) -> Result<Option<Value>> {
        let mut answers = Map::new();
        for question in asked {
            self.view.screen.gap();
            self.view.screen.forget_typing();
            self.view.screen.say(NOTICE, &questions::text(question));
            let line = loop {
                match self.read(questions::prompt(question)).await? {
                    Typed::Line(line) if line.trim().is_empty() => {}
                    Typed::Line(line) => break line,
                    Typed::Interrupt | Typed::End => {
                        self.tell(&Outcome::Paused);
                        return Ok(None);
                    }
                }
            };
            answers.insert(question.id.clone(), questions::read(question, line.trim()));
        }
        Ok((!answers.is_empty()).then(|| answers.into()))
    }
}
