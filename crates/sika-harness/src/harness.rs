//! The harness as its callers see it: submit a task, follow its run, signal it.

use std::sync::Arc;

use serde_json::Value;
use sika_core::{Event, Middleware, Model, ModelProfile, Question, RunId, ThreadId, ThreadState, Tool, TypedTool};
use sika_sandbox::ThreadFiles;
use sika_store::{JobKind, NewRun, RunRecord, RunStatus, Signal, Store, StoreError, WhenBusy};
use tokio::sync::watch;

use crate::assignment::Assignment;
use crate::middleware::clarification;
use crate::setup::{Extras, Setup};
use crate::task::Orders;
use crate::workers::Workers;
use crate::{Config, Cursor, Finding, Follower, HarnessError, Tape, Task, doctor, guard};

/// Clones share one harness, which stops when the last is dropped.
#[derive(Clone)]
pub struct Harness(Arc<Inner>);

struct Inner {
    setup: Arc<Setup>,
    workers: Arc<Workers>,
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.setup.stop();
    }
}

pub struct Builder {
    config: Config,
    extras: Extras,
    every_thread: bool,
}

impl Builder {
    /// Adds a tool for the lead and its sub-agents. It replaces a built-in one of the same name.
    pub fn tool(self, tool: impl TypedTool) -> Self {
        self.dynamic_tool(tool.into_tool())
    }

    pub fn dynamic_tool(mut self, tool: Arc<dyn Tool>) -> Self {
        self.extras.tools.push(tool);
        self
    }

    /// Adds a middleware at the end of the chain, for the lead and its sub-agents.
    pub fn middleware(mut self, middleware: impl Middleware + 'static) -> Self {
        self.extras.middleware.push(Arc::new(middleware));
        self
    }

    /// Adds a model ahead of the configured ones.
    pub fn model(mut self, model: impl Model + 'static) -> Self {
        self.extras.models.push(Arc::new(model));
        self
    }

    pub fn tape(mut self, tape: Tape) -> Self {
        self.extras.tape = Some(tape);
        self
    }

    /// Takes up the unfinished work of every thread, as a server does. Otherwise only that of the
    /// threads that this harness is given tasks for.
    pub fn resume_every_thread(mut self) -> Self {
        self.every_thread = true;
        self
    }

    pub async fn build(mut self) -> Result<Harness, HarnessError> {
        let is_replay = self.extras.tape.as_ref().is_some_and(Tape::is_playing);
        if self.config.models.is_empty() && self.extras.models.is_empty() && !is_replay {
            let ollama = sika_models::discover_ollama(&|name| self.config.env.get(name));
            self.config.models.extend(ollama.await);
        }
        let setup = Arc::new(Setup::new(self.config, self.extras)?);
        Ok(Harness(Arc::new(Inner { workers: Workers::start(setup.clone(), self.every_thread), setup })))
    }
}

impl Harness {
    pub fn builder(config: Config) -> Builder {
        Builder { config, extras: Extras::default(), every_thread: false }
    }

    pub fn config(&self) -> &Config {
        &self.0.setup.config
    }

    /// The first is the default.
    pub fn models(&self) -> impl Iterator<Item = &ModelProfile> {
        self.0.setup.models.all().iter().map(|model| model.profile())
    }

    /// For reading threads and runs. Runs are started and signalled through the harness.
    pub fn store(&self) -> &Store {
        &self.0.setup.store
    }

    pub fn files(&self, thread: &ThreadId) -> ThreadFiles {
        self.0.setup.files(thread)
    }

    /// Returns once the run and its input are on disk. From then on it will be carried out, even if
    /// this process dies.
    pub async fn submit(&self, mut task: Task) -> Result<RunRecord, HarnessError> {
        let Inner { setup, workers } = &*self.0;
        let options = match task.options.take() {
            None if task.input.is_empty() => self.last_orders(&task.thread).await?.options,
            options => options.unwrap_or_default(),
        };
        let orders = Orders { options, command_only: task.apply_command()? };
        Assignment::for_lead(setup, orders.clone(), watch::channel(None).1)?;
        if let Some(answer) = &task.answer {
            let questions = self.state(&task.thread, |state| state.questions().to_vec()).await?;
            task.input.splice(0..0, answers(&questions, answer).map_err(HarnessError::Invalid)?);
        }

        workers.adopt(&task.thread);
        let id = RunId::random();
        let place = workers.reserve(id.as_str(), JobKind::Run);
        let run = NewRun {
            id,
            thread: task.thread,
            create_thread: task.create_thread,
            // A command is not for the running agent to read.
            when_busy: if orders.command_only && task.when_busy == WhenBusy::Steer {
                WhenBusy::Enqueue
            } else {
                task.when_busy
            },
            start: place.is_some(),
            priority: orders.options.priority,
            input: task.input,
            blobs: task.blobs,
            options: serde_json::to_value(&orders).unwrap_or_default(),
            request: task.request,
        };
        let record = setup.store.submit(run).await?;
        match place {
            Some(place) if record.status == RunStatus::Running => place.run(record.clone()),
            _ => setup.wake.notify_one(),
        }
        Ok(record)
    }

    /// Follows a run from `from`, which is [`Cursor::default`] for its start.
    pub fn follow(&self, run: &RunId, from: Cursor) -> Follower {
        Follower::new(self.store().clone(), self.0.setup.feeds.clone(), run.clone(), from)
    }

    /// Takes up the thread's unfinished work, unless another living process has it.
    pub fn adopt(&self, thread: &ThreadId) {
        self.0.workers.adopt(thread);
        self.0.setup.wake.notify_one();
    }

    /// Cancels a run at once, or pauses it after the step under way. Returns it as it was before.
    pub async fn signal(&self, run: &RunId, signal: Signal) -> Result<RunRecord, HarnessError> {
        let record = self.store().signal_run(run, signal).await?;
        self.0.workers.signal(run.as_str(), signal);
        self.0.setup.wake.notify_one();
        Ok(record)
    }

    /// Looks at the thread's fold as the journal has it now.
    pub async fn state<T>(&self, thread: &ThreadId, look: impl FnOnce(&ThreadState) -> T) -> Result<T, HarnessError> {
        let folds = &self.0.setup.folds;
        let state = folds.take(self.store(), thread).await?;
        let seen = look(&state);
        folds.keep(thread.clone(), state);
        Ok(seen)
    }

    /// Removes an idle thread with its files and its sandbox.
    pub async fn delete_thread(&self, thread: &ThreadId) -> Result<(), HarnessError> {
        let (setup, files) = (&self.0.setup, self.files(thread));
        let deleted = setup.store.delete_thread(thread).await;
        // Files may be uploaded to a thread that is then never created.
        if !matches!(deleted, Ok(()) | Err(StoreError::NoThread(_))) {
            return Ok(deleted?);
        }
        setup.folds.forget(thread);
        setup.sandboxes.release(thread.as_str());
        tokio::task::spawn_blocking(move || files.remove_all()).await.unwrap_or(Ok(()))?;
        Ok(deleted?)
    }

    /// Tries each model, the sandbox and the data folder for real.
    pub async fn examine(&self) -> Vec<Finding> {
        doctor::examine(&self.0.setup).await
    }

    /// Waits until this process has no run or background job left to do.
    pub async fn idle(&self) {
        self.0.workers.idle().await;
    }

    /// Stops all work where it stands. The next harness on this data folder goes on with it.
    pub async fn shut_down(&self) {
        self.0.setup.stop();
        self.0.setup.stopped().await;
    }

    async fn last_orders(&self, thread: &ThreadId) -> Result<Orders, HarnessError> {
        let last = self.store().runs(thread, 1, 0).await?.pop();
        Ok(last.and_then(|run| serde_json::from_value(run.options).ok()).unwrap_or_default())
    }
}

/// The events that give `answer` to the open questions: the same to all, or to each by its id.
fn answers(questions: &[Question], answer: &Value) -> Result<Vec<Event>, String> {
    if questions.is_empty() {
        return Err("this thread is not waiting for an answer".into());
    }
    let by_id = questions.iter().any(|question| answer.get(&question.id).is_some());
    let event = |question: &Question| {
        let value = if by_id { answer.get(&question.id)? } else { answer };
        Some(match question.value["type"].as_str() {
            Some(clarification::KIND) => Ok(clarification::answer(value)),
            Some(guard::APPROVAL) if let Err(problem) = guard::Answer::read(value) => Err(problem),
            _ => Ok(Event::Answered { question: question.id.clone(), value: value.clone() }),
        })
    };
    questions.iter().filter_map(event).collect()
}
