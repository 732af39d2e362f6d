//! Runs that start by themselves at set times. Each firing is a job on the durable queue, with its
//! run's id chosen beforehand, so it happens once. Times that were missed make one firing.

use std::sync::Arc;

use croner::Cron;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sika_core::{Event, RunId, ThreadId, UserId, new_id};
use sika_store::{Document, Job, JobKind, NewThread, Record, StoreError, WhenBusy};

use crate::workers::Workers;
use crate::{Breakpoints, Harness, HarnessError, RunOptions, Task, submit};

const MAX_PER_USER: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schedule {
    /// Five fields, or six with the seconds first.
    pub cron: String,
    /// An IANA name.
    pub time_zone: String,
    pub until: Option<Timestamp>,
    pub enabled: bool,
    /// The thread that every run goes to. Without one, each gets a new thread.
    pub thread: Option<ThreadId>,
    /// What the client wants to read back about the schedule.
    pub request: Value,
    run: Template,
    next: Option<(Timestamp, RunId)>,
}

/// What of a task is the same at each firing.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Template {
    input: Vec<Event>,
    options: RunOptions,
    new_thread: NewThread,
    when_busy: WhenBusy,
    breakpoints: Breakpoints,
    webhook: Option<String>,
    request: Value,
}

impl Document for Schedule {
    const KIND: &str = "schedule";

    fn next_job(&self) -> Option<(JobKind, Timestamp)> {
        self.next_time().map(|at| (JobKind::Schedule, at))
    }
}

impl Schedule {
    /// Starts a run like `task` at each time that `cron` names, in UTC.
    pub fn new(cron: String, task: Task) -> Result<Self, HarnessError> {
        if !task.blobs.is_empty()
            || !(task.input.iter().any(Event::is_message) || crate::workflows::begins(&task.input))
        {
            return Err(HarnessError::Invalid("a schedule needs a message, and takes images only as URLs".into()));
        }
        let Task { input, options, new_thread, when_busy, breakpoints, webhook, request, .. } = task;
        let (options, new_thread) = (options.unwrap_or_default(), new_thread.unwrap_or_default());
        let run = Template { input, options, new_thread, when_busy, breakpoints, webhook, request };
        Ok(Self {
            cron,
            time_zone: "UTC".into(),
            until: None,
            enabled: true,
            thread: None,
            request: Value::Null,
            run,
            next: None,
        })
    }

    pub fn next_time(&self) -> Option<Timestamp> {
        self.next.as_ref().map(|(at, _)| *at)
    }

    fn advance(&mut self) -> Result<(), HarnessError> {
        let bad = |what: &str, error: &dyn std::fmt::Display| {
            HarnessError::Invalid(format!("the {what} is not valid: {error}"))
        };
        let cron: Cron = self.cron.parse().map_err(|error| bad("cron expression", &error))?;
        let now = Timestamp::now().in_tz(&self.time_zone).map_err(|error| bad("time zone", &error))?;
        let at = cron.find_next_occurrence(&now, false).map_err(|error| bad("cron expression", &error))?.timestamp();
        self.next = (self.enabled && self.until.is_none_or(|until| at <= until)).then(|| (at, RunId::random()));
        Ok(())
    }

    fn task(&self, id: RunId) -> Task {
        let Template { mut input, options, new_thread, when_busy, breakpoints, webhook, request } = self.run.clone();
        for event in &mut input {
            if let Event::User(message) = event {
                Arc::make_mut(message).id = new_id();
            }
        }
        let new_thread = self.thread.is_none().then_some(new_thread);
        let task = Task::on(self.thread.clone().unwrap_or_else(ThreadId::random));
        Task { id, input, options: Some(options), new_thread, when_busy, breakpoints, webhook, request, ..task }
    }
}

impl Harness {
    /// Creates or replaces a schedule. They are read and deleted as records of the store.
    pub async fn schedule(&self, id: &str, mut schedule: Schedule) -> Result<Record<Schedule>, HarnessError> {
        let (store, own) = (self.store(), id.to_owned());
        if let Some(thread) = &schedule.thread {
            store.thread(thread).await?;
        }
        submit::check(&self.setup(), store, &mut schedule.task(RunId::random())).await?;
        schedule.advance()?;
        if store.records("", move |other: Record<Schedule>| (other.key != own).then_some(())).await?.len()
            >= MAX_PER_USER
        {
            return Err(HarnessError::Invalid(format!("a user has at most {MAX_PER_USER} schedules")));
        }
        let saved = store.put_record(id, Some(schedule)).await?;
        saved.ok_or_else(|| HarnessError::NotFound("the schedule is gone".into()))
    }
}

pub async fn fire(workers: &Arc<Workers>, job: Job) -> Result<(), StoreError> {
    let store = workers.current.get().store.clone();
    let Some((user, id)) = store.claim_job::<(UserId, String)>(job.clone()).await? else { return Ok(()) };
    let store = store.for_user(user);
    let found = store.record::<Schedule>(&id).await?.map(|record| record.value);
    let Some((schedule, (_, run))) = found
        .and_then(|schedule| schedule.next.clone().map(|next| (schedule, next)))
        .filter(|(_, (at, _))| *at <= Timestamp::now())
    else {
        return store.finish_job(job).await;
    };
    match submit::submit(workers, &store, schedule.task(run.clone())).await {
        Ok(_) => {}
        Err(HarnessError::Store(StoreError::NoThread(_))) => {
            return store.put_record::<Schedule>(&id, None).await.map(drop);
        }
        Err(HarnessError::Store(error @ (StoreError::DiskFull | StoreError::Database(_)))) => return Err(error),
        Err(refusal) => tracing::warn!("schedule {id} skips this time: {refusal}"),
    }
    let advance = move |now: Option<Schedule>| {
        Ok(now.map(|mut now| {
            // One that was changed meanwhile has its next time already.
            if now.next.take_if(|(_, next)| *next == run).is_some() {
                let _ = now.advance();
            }
            now
        }))
    };
    store.change_record(&id, advance).await.map(drop)
}
