//! Takes jobs off the queue and carries them out. A job that was under way when its process died is
//! still on the queue, so resuming after a crash is just another dispatch.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sika_core::{Event, Outcome, Run, Stop, ThreadId};
use sika_store::{Job, JobKind, RunRecord, Signal};
use tokio::sync::{Notify, watch};

use crate::assignment::{Assignment, Signals};
use crate::middleware::title;
use crate::models::routing;
use crate::setup::{Setup, stalled};

/// How soon work and signals from other processes are noticed.
const TICK: Duration = Duration::from_millis(300);
/// How long a job rests after the store has failed it.
const REST: Duration = Duration::from_secs(2);
const MAX_BACKGROUND_JOBS: usize = 16;

pub struct Workers {
    setup: Arc<Setup>,
    busy: Mutex<Busy>,
    /// The threads whose jobs this process takes; `None` for all.
    scope: Option<Mutex<HashSet<String>>>,
    freed: Notify,
}

#[derive(Default)]
struct Busy {
    runs: HashMap<String, watch::Sender<Option<Signal>>>,
    background: HashMap<String, watch::Sender<Option<Signal>>>,
}

/// The right to carry out one job here.
pub struct Place {
    workers: Arc<Workers>,
    job: String,
    signals: Signals,
}

impl Workers {
    pub fn start(setup: Arc<Setup>, every_thread: bool) -> Arc<Self> {
        let scope = (!every_thread).then(Mutex::default);
        let workers = Arc::new(Self { setup, busy: Mutex::default(), scope, freed: Notify::new() });
        let dispatcher = workers.clone();
        workers.setup.spawn(async move {
            loop {
                dispatcher.dispatch().await;
                let _ = tokio::time::timeout(TICK, dispatcher.setup.wake.notified()).await;
            }
        });
        workers
    }

    pub fn adopt(&self, thread: &ThreadId) {
        if let Some(scope) = &self.scope {
            scope.lock().insert(thread.to_string());
        }
    }

    /// `None` if the job is under way here already, or there is no room for it.
    pub fn reserve(self: &Arc<Self>, job: &str, kind: JobKind) -> Option<Place> {
        let mut busy = self.busy.lock();
        let (taken, room) = match kind {
            JobKind::Run | JobKind::Steer => (&mut busy.runs, self.setup.settings().runs.max_concurrent),
            JobKind::Title => (&mut busy.background, MAX_BACKGROUND_JOBS),
        };
        if taken.len() >= room || taken.contains_key(job) {
            return None;
        }
        let (sender, signals) = watch::channel(None);
        taken.insert(job.into(), sender);
        Some(Place { workers: self.clone(), job: job.into(), signals })
    }

    pub fn signal(&self, run: &str, signal: Signal) {
        if let Some(sender) = self.busy.lock().runs.get(run) {
            sender.send_if_modified(|now| std::mem::replace(now, (*now).max(Some(signal))) != *now);
        }
    }

    /// Waits until no job is under way here, or due.
    pub async fn idle(self: &Arc<Self>) {
        loop {
            let freed = self.freed.notified();
            self.dispatch().await;
            if matches!(&*self.busy.lock(), Busy { runs, background } if runs.is_empty() && background.is_empty()) {
                return;
            }
            freed.await;
        }
    }

    async fn dispatch(self: &Arc<Self>) {
        // Without a model, unfinished runs stay on the queue for a start that has one.
        if self.setup.models.all().is_empty() {
            return;
        }
        let jobs = self.setup.store.jobs().await.inspect_err(|error| tracing::warn!("cannot read the queue: {error}"));
        for job in jobs.unwrap_or_default() {
            let thread = job.lane.split('/').next().unwrap_or_default();
            if self.scope.as_ref().is_some_and(|scope| !scope.lock().contains(thread)) {
                continue;
            }
            let place = self.reserve(&job.id, job.kind);
            if let Some(signal) = job.signal {
                self.signal(&job.id, signal);
            }
            if let Some(place) = place {
                place.work(async move |setup, signals| take_up(&setup, job, signals).await);
            }
        }
    }
}

impl Place {
    /// Carries out a run that the store has just started for this process.
    pub fn run(self, record: RunRecord) {
        self.work(async move |setup, signals| carry_out(&setup, record, signals).await);
    }

    fn work<F: Future<Output = Result<(), Stop>> + Send + 'static>(self, job: impl FnOnce(Arc<Setup>, Signals) -> F) {
        let setup = self.workers.setup.clone();
        let work = job(setup.clone(), self.signals.clone());
        setup.spawn(async move {
            let place = self;
            if let Err(Stop::Journal(error)) = work.await {
                tracing::warn!("job {} will go on once the store lets it: {error}", place.job);
                tokio::time::sleep(REST).await;
            }
        });
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut busy = self.workers.busy.lock();
        busy.runs.remove(&self.job);
        busy.background.remove(&self.job);
        self.workers.setup.wake.notify_one();
        self.workers.freed.notify_waiters();
    }
}

async fn take_up(setup: &Arc<Setup>, job: Job, signals: Signals) -> Result<(), Stop> {
    match job.kind {
        JobKind::Title => title::write(setup, job).await.map_err(stalled),
        JobKind::Run | JobKind::Steer => match setup.store.claim_run(job).await.map_err(stalled)? {
            Some(record) => carry_out(setup, record, signals).await,
            None => Ok(()),
        },
    }
}

async fn carry_out(setup: &Arc<Setup>, record: RunRecord, signals: Signals) -> Result<(), Stop> {
    let feed = setup.feeds.publish(&record.id);
    let state = setup.folds.take(&setup.store, &record.thread).await.map_err(stalled)?;
    let run = Run::new(record.id, record.thread.clone(), state, Arc::new(setup.store.clone()), feed.sender());
    let cancelled = || {
        let mut signals = signals.clone();
        async move { drop(signals.wait_for(|signal| *signal == Some(Signal::Cancel)).await) }
    };
    match Assignment::for_lead(setup, serde_json::from_value(record.options).unwrap_or_default(), signals.clone()) {
        Ok(mut assignment) => {
            tokio::select! {
                model = routing::route(setup, &run, &assignment.options, assignment.model.clone()) => assignment.model = model?,
                () = cancelled() => {}
            }
            assignment.carry_out(&run, cancelled()).await?;
        }
        // Its custom agent has been broken or removed since the run was accepted.
        Err(error) => run.append([Event::RunEnded(Outcome::failed("config", error.to_string()))]).await?,
    }
    if let Some(state) = run.into_state() {
        setup.folds.keep(record.thread, state);
    }
    Ok(())
}
