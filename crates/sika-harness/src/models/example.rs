//! The scripted example, for a server that has no model yet. Its tools really run. Its model finds
//! its place in the script from the request alone, so the run resumes like any other.

use std::sync::Arc;

use sika_core::{Draft, Ending, Event, Message, Model, ModelError, ModelErrorKind, ModelProfile, ModelRequest};
use sika_core::{RunId, ThreadId, async_trait};
use sika_sandbox::UPLOADS;
use sika_store::{Job, NewThread, RunRecord, Store};

use super::recording::{self, Take};
use crate::setup::blocking;
use crate::{Harness, HarnessError, RunOptions, Task};

/// The model's name. It is in no list, and answers only a run that names it.
pub const NAME: &str = "scripted-example";
const SCRIPT: &str = include_str!("../../../../examples/sales/scripted.jsonl");
const SALES: &str = include_str!("../../../../examples/sales/sales.csv");

impl Harness {
    /// Starts the example in a new thread.
    pub async fn start_example(&self) -> Result<RunRecord, HarnessError> {
        let (thread, script) = (ThreadId::random(), Script::new());
        self.store().create_thread(thread.clone(), NewThread::default()).await?;
        let files = self.files(&thread).await?;
        blocking(move || files.write(&format!("{UPLOADS}/sales.csv"), SALES)).await?;
        self.record_files(&thread).await?;
        let mut task = Task::on(thread).with_options(RunOptions { model: Some(NAME.into()), ..RunOptions::default() });
        // With a title, it asks no model for one.
        task.input.push(Event::Title("Revenue by region (scripted example)".into()));
        self.submit(task.saying(script.task)).await
    }
}

pub fn model() -> Arc<dyn Model> {
    Arc::new(Script::new())
}

/// Whether the job is a run of the example, and so needs no other model.
pub async fn is_job(store: &Store, job: &Job) -> bool {
    job.kind.is_run() && store.run(&RunId::from(job.id.clone())).await.is_ok_and(|run| run.options["model"] == NAME)
}

struct Script {
    profile: ModelProfile,
    task: String,
    takes: Vec<Take>,
}

impl Script {
    fn new() -> Self {
        let (header, mut tracks) = recording::read(SCRIPT.as_bytes()).expect("the example is a recording");
        let takes = tracks.remove(recording::LEAD).unwrap_or_default().into();
        Self { profile: ModelProfile { name: NAME.into(), ..ModelProfile::default() }, task: header.task, takes }
    }

    fn next_take(&self, messages: &[Message]) -> Result<&Take, String> {
        let place = messages.iter().rev().find_map(|message| match message {
            Message::ToolResult(result) if result.failed => Some(Err(format!(
                "The scripted example cannot go on, because `{}` failed: {}",
                result.name, result.text
            ))),
            Message::Reply(reply) => Some(Ok(self.takes.iter().position(|take| take.is(reply)).map(|place| place + 1))),
            Message::User(user) => Some(Ok((user.text() == self.task).then_some(0))),
            Message::ToolResult(_) | Message::Note(_) => None,
        });
        let take = place.transpose()?.flatten().and_then(|place| self.takes.get(place));
        take.ok_or_else(|| "The scripted example has no reply to this. Choose a real model to go on.".into())
    }
}

#[async_trait]
impl Model for Script {
    fn profile(&self) -> &ModelProfile {
        &self.profile
    }

    async fn stream(&self, request: &ModelRequest, draft: &Draft<'_>) -> Result<Ending, ModelError> {
        // No fallback is tried after an error of this kind.
        self.next_take(&request.messages)
            .map_err(|problem| ModelError::new(ModelErrorKind::Request, problem))?
            .perform(draft)
    }
}
