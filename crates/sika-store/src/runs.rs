//! Runs. Each unfinished run has a job in its thread's lane, so only one writes to a thread. The
//! input of a run that must wait stays in its job, and moves to the journal when the run starts.

use bytes::Bytes;
use jiff::Timestamp;
use rusqlite::Row;
use serde_json::{Map, Value};
use sika_core::{Entry, Event, Outcome, RunId, Seq, ThreadId, Usage};

use crate::database::Durability;
use crate::sql::{self, Result, Sql};
use crate::{Job, Store, StoreError, blobs, jobs, journal, threads};

const MAX_QUEUED_PER_THREAD: u64 = 1000;

#[derive(Clone, Debug, PartialEq)]
pub struct RunRecord {
    pub id: RunId,
    pub thread: ThreadId,
    pub status: RunStatus,
    /// How the harness is to carry it out.
    pub options: Value,
    /// What the client wants to read back about its request.
    pub request: Value,
    pub usage: Usage,
    pub model_calls: u64,
    /// Its first entry, once it has started.
    pub first_seq: Option<Seq>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RunStatus {
    Pending,
    Running,
    Ended(Outcome),
}

/// What to do with a new run when its thread has an unfinished one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum WhenBusy {
    #[default]
    Reject,
    Enqueue,
    /// Cancel the unfinished runs, keeping their work, and go next.
    Interrupt,
}

#[derive(Debug)]
pub struct NewRun {
    pub id: RunId,
    pub thread: ThreadId,
    pub create_thread: bool,
    pub when_busy: WhenBusy,
    /// Whether the caller will carry it out now if the thread is free.
    pub start: bool,
    pub input: Vec<Event>,
    /// The content of the blobs that the input names.
    pub blobs: Vec<Bytes>,
    pub options: Value,
    pub request: Value,
}

const SELECT: &str = "SELECT id, thread_id, options, request, first_seq, outcome, usage, model_calls,
    created_at, updated_at FROM runs";

impl Store {
    /// Puts the run and its input on disk. If it comes back as running, it is the caller's.
    pub async fn submit(&self, run: NewRun) -> Result<RunRecord> {
        let presence = self.presence.clone();
        let submit = move |sql: Sql| {
            let (lane, id) = (run.thread.as_str(), run.id.as_str());
            if run.create_thread {
                threads::ensure(sql, &run.thread, &Map::new())?;
            }
            threads::load(sql, &run.thread)?;
            let start = make_way(sql, &run.thread, run.when_busy)? && run.start;
            for content in &run.blobs {
                blobs::put(sql, &run.thread, content)?;
            }
            sql.execute(
                "INSERT INTO runs (id, thread_id, options, request, usage, model_calls, created_at, updated_at)
                 VALUES ($1, $2, $3, $4, '{}', 0, $5, $5)",
                (id, lane, run.options.to_string(), run.request.to_string(), sql::now()),
            )?;
            if start {
                jobs::push(sql, lane, id, &presence.id, None)?;
                begin(sql, &run.thread, &run.id, run.input)?;
            } else {
                jobs::push(sql, lane, id, &presence.id, Some(serde_json::to_string(&run.input)?))?;
            }
            load(sql, &run.id)
        };
        self.database.write(Durability::Fsync, submit).await
    }

    /// Takes up a run's job, starting the run unless it has started before. `None` means that the
    /// job is no longer to be had.
    pub async fn claim_run(&self, job: Job) -> Result<Option<RunRecord>> {
        let presence = self.presence.clone();
        let claim = move |sql: Sql| {
            if !jobs::claim(sql, &presence, &job)? {
                return Ok(None);
            }
            let id = RunId::from(job.id.clone());
            if let Some(input) = jobs::take_payload(sql, &job)? {
                begin(sql, &load(sql, &id)?.thread, &id, input)?;
            }
            load(sql, &id).map(Some)
        };
        self.database.write(Durability::Commit, claim).await
    }

    /// Ends a pending run, or tells the worker of a running one to. Returns it as it was before.
    pub async fn cancel_run(&self, id: &RunId) -> Result<RunRecord> {
        let id = id.clone();
        self.database.write(Durability::Fsync, move |sql| cancel(sql, &id)).await
    }

    pub async fn run(&self, id: &RunId) -> Result<RunRecord> {
        let id = id.clone();
        self.database.read(move |sql| load(sql, &id)).await
    }

    /// The thread's runs, newest first.
    pub async fn runs(&self, thread: &ThreadId, limit: u32, offset: u32) -> Result<Vec<RunRecord>> {
        let thread = thread.clone();
        let list = move |sql: Sql| {
            threads::load(sql, &thread)?;
            let query = format!("{SELECT} WHERE thread_id = $1 ORDER BY id DESC LIMIT $2 OFFSET $3");
            sql.all(&query, (thread.as_str(), limit, offset), record)
        };
        self.database.read(list).await
    }
}

/// Applies the strategy, and says whether the thread is free now.
fn make_way(sql: Sql, thread: &ThreadId, when_busy: WhenBusy) -> Result<bool> {
    match (jobs::lane_length(sql, thread.as_str())?, when_busy) {
        (0, _) => Ok(true),
        (_, WhenBusy::Reject) => Err(StoreError::Busy(thread.clone())),
        (MAX_QUEUED_PER_THREAD.., WhenBusy::Enqueue) => {
            Err(StoreError::QueueFull { thread: thread.clone(), limit: MAX_QUEUED_PER_THREAD })
        }
        (_, WhenBusy::Enqueue) => Ok(false),
        (_, WhenBusy::Interrupt) => {
            for id in jobs::lane_ids(sql, thread.as_str())? {
                cancel(sql, &id.into())?;
            }
            Ok(false)
        }
    }
}

fn begin(sql: Sql, thread: &ThreadId, run: &RunId, input: Vec<Event>) -> Result<()> {
    let events = std::iter::once(Event::RunStarted).chain(input);
    journal::append(sql, thread, &Entry::chain(journal::head(sql, thread)?, run, events))
}

fn cancel(sql: Sql, id: &RunId) -> Result<RunRecord> {
    let run = load(sql, id)?;
    match run.status {
        RunStatus::Pending => mark_ended(sql, &run.thread, id, &Outcome::Cancelled)?,
        RunStatus::Running => jobs::cancel(sql, run.thread.as_str(), id.as_str())?,
        RunStatus::Ended(_) => {}
    }
    Ok(run)
}

pub(crate) fn mark_started(sql: Sql, id: &RunId, seq: Seq) -> Result<()> {
    sql.execute("UPDATE runs SET first_seq = $2, updated_at = $3 WHERE id = $1", (id.as_str(), seq as i64, sql::now()))
        .map(drop)
}

pub(crate) fn add_model_call(sql: Sql, id: &RunId, usage: Usage) -> Result<()> {
    let so_far = sql.first("SELECT usage FROM runs WHERE id = $1", [id.as_str()], |row| sql::json::<Usage>(row, 0))?;
    let mut total = so_far.unwrap_or_default();
    total += usage;
    let update = "UPDATE runs SET usage = $2, model_calls = model_calls + 1, updated_at = $3 WHERE id = $1";
    sql.execute(update, (id.as_str(), serde_json::to_string(&total)?, sql::now())).map(drop)
}

pub(crate) fn mark_ended(sql: Sql, thread: &ThreadId, id: &RunId, outcome: &Outcome) -> Result<()> {
    let values = (id.as_str(), serde_json::to_string(outcome)?, sql::now());
    sql.execute("UPDATE runs SET outcome = $2, updated_at = $3 WHERE id = $1", values)?;
    jobs::remove(sql, thread.as_str(), id.as_str())
}

fn load(sql: Sql, id: &RunId) -> Result<RunRecord> {
    sql.first(&format!("{SELECT} WHERE id = $1"), [id.as_str()], record)?.ok_or_else(|| StoreError::NoRun(id.clone()))
}

fn record(row: &Row) -> Result<RunRecord> {
    let first_seq = Some(sql::count(row, 4)?).filter(|seq| *seq > 0);
    let status = match (sql::json(row, 5)?, first_seq) {
        (Some(outcome), _) => RunStatus::Ended(outcome),
        (None, Some(_)) => RunStatus::Running,
        (None, None) => RunStatus::Pending,
    };
    Ok(RunRecord {
        id: sql::id(row, 0)?,
        thread: sql::id(row, 1)?,
        status,
        options: sql::json(row, 2)?,
        request: sql::json(row, 3)?,
        usage: sql::json(row, 6)?,
        model_calls: sql::count(row, 7)?,
        first_seq,
        created_at: sql::time(row, 8)?,
        updated_at: sql::time(row, 9)?,
    })
}
