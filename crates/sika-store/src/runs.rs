//! Runs. Each unfinished run has a job in its thread's lane, so only one writes to a thread. The
//! input of a run that must wait stays in its job, and moves to the journal when the run starts.

use bytes::Bytes;
use jiff::Timestamp;
use rusqlite::Row;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sika_core::{Delegation, Event, Outcome, RunId, Seq, Spender, ThreadId, Usage};

use crate::database::Durability;
use crate::sql::{self, Result, Sql};
use crate::{Job, JobKind, Signal, Store, StoreError, blobs, jobs, journal, threads};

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
    pub usage: RunUsage,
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunUsage {
    pub total: Usage,
    pub model_calls: u64,
    /// The parts of the total that were not the agent's own replies.
    pub subagent_tokens: u64,
    pub chore_tokens: u64,
}

/// What to do with a new run when its thread has an unfinished one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum WhenBusy {
    #[default]
    Reject,
    Enqueue,
    /// Cancel the unfinished runs, keeping their work, and go next.
    Interrupt,
    /// Hand the input to the running agent at its next step, or run next if that never comes.
    Steer,
}

#[derive(Debug)]
pub struct NewRun {
    pub id: RunId,
    pub thread: ThreadId,
    pub create_thread: bool,
    pub when_busy: WhenBusy,
    /// Whether the caller will carry it out now if the thread is free.
    pub start: bool,
    pub priority: i32,
    pub input: Vec<Event>,
    /// The content of the blobs that the input names.
    pub blobs: Vec<Bytes>,
    pub options: Value,
    pub request: Value,
}

const SELECT: &str =
    "SELECT id, thread_id, options, request, first_seq, outcome, usage, created_at, updated_at FROM runs";

impl Store {
    /// Puts the run and its input on disk. If it comes back as running, it is the caller's.
    pub async fn submit(&self, run: NewRun) -> Result<RunRecord> {
        let presence = self.presence.clone();
        let submit = move |sql: Sql| {
            if run.create_thread {
                threads::ensure(sql, &run.thread, None, &Map::new())?;
            }
            threads::load_lead(sql, &run.thread)?;
            let start = make_way(sql, &run.thread, run.when_busy)? && run.start;
            for content in &run.blobs {
                blobs::put(sql, &run.thread, content)?;
            }
            insert(sql, &run.thread, &run.id, &run.options, &run.request)?;
            let kind = if run.when_busy == WhenBusy::Steer { JobKind::Steer } else { JobKind::Run };
            let job = Job { id: run.id.to_string(), lane: run.thread.to_string(), kind, signal: None };
            let payload = if start { None } else { Some(serde_json::to_string(&run.input)?) };
            jobs::push(sql, &presence, &job, run.priority, payload)?;
            if start {
                begin(sql, &run.thread, &run.id, run.input)?;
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

    /// Signals the worker of a running run. A pending run is ended by a cancel, and keeps a pause
    /// for when it starts. Returns the run as it was before.
    pub async fn signal_run(&self, id: &RunId, wish: Signal) -> Result<RunRecord> {
        let id = id.clone();
        self.database.write(Durability::Fsync, move |sql| signal(sql, &id, wish)).await
    }

    /// The runs that wait to steer the thread's running one, each with its input.
    pub async fn steering(&self, thread: &ThreadId) -> Result<Vec<(RunId, Vec<Event>)>> {
        let thread = thread.clone();
        let waiting = self.database.read(move |sql| jobs::waiting(sql, thread.as_str(), JobKind::Steer)).await?;
        Ok(waiting.into_iter().map(|(id, input)| (id.into(), input)).collect())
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
        (MAX_QUEUED_PER_THREAD.., WhenBusy::Enqueue | WhenBusy::Steer) => {
            Err(StoreError::QueueFull { thread: thread.clone(), limit: MAX_QUEUED_PER_THREAD })
        }
        (_, WhenBusy::Enqueue | WhenBusy::Steer) => Ok(false),
        (_, WhenBusy::Interrupt) => {
            for id in jobs::lane_ids(sql, thread.as_str())? {
                signal(sql, &id.into(), Signal::Cancel)?;
            }
            Ok(false)
        }
    }
}

fn insert(sql: Sql, thread: &ThreadId, id: &RunId, options: &Value, request: &Value) -> Result<()> {
    let insert = "INSERT INTO runs (id, thread_id, options, request, usage, created_at, updated_at)
        VALUES ($1, $2, $3, $4, '{}', $5, $5)";
    sql.execute(insert, (id.as_str(), thread.as_str(), options.to_string(), request.to_string(), sql::now())).map(drop)
}

fn begin(sql: Sql, thread: &ThreadId, run: &RunId, mut input: Vec<Event>) -> Result<()> {
    input.insert(0, Event::RunStarted);
    journal::extend(sql, thread, Some(run), input)
}

fn signal(sql: Sql, id: &RunId, wish: Signal) -> Result<RunRecord> {
    let run = load(sql, id)?;
    threads::load_lead(sql, &run.thread)?;
    match (&run.status, wish) {
        (RunStatus::Ended(_), _) => {}
        (RunStatus::Pending, Signal::Cancel) => mark_ended(sql, &run.thread, id, &Outcome::Cancelled)?,
        _ => jobs::signal(sql, run.thread.as_str(), id.as_str(), wish)?,
    }
    Ok(run)
}

/// A sub-agent's run has no job: its lead's run carries it out.
pub(crate) fn add_child(sql: Sql, parent: &ThreadId, child: &Delegation) -> Result<()> {
    threads::ensure(sql, &child.thread, Some(parent), &Map::new())?;
    insert(sql, &child.thread, &child.run, &Value::Null, &Value::Null)
}

/// No sub-agent outlives its lead's run, even if a crash kept it from recording its own end.
pub(crate) fn end_children(sql: Sql, parent: &ThreadId) -> Result<()> {
    let update = "UPDATE runs SET outcome = $2
        WHERE outcome IS NULL AND thread_id IN (SELECT id FROM threads WHERE parent_id = $1)";
    sql.execute(update, (parent.as_str(), serde_json::to_string(&Outcome::Cancelled)?)).map(drop)
}

pub(crate) fn mark_started(sql: Sql, id: &RunId, seq: Seq) -> Result<()> {
    sql.execute("UPDATE runs SET first_seq = $2, updated_at = $3 WHERE id = $1", (id.as_str(), seq as i64, sql::now()))
        .map(drop)
}

pub(crate) fn add_usage(sql: Sql, id: &RunId, by: Option<Spender>, more: Usage) -> Result<()> {
    let so_far = sql.first("SELECT usage FROM runs WHERE id = $1", [id.as_str()], |row| sql::json(row, 0))?;
    let mut usage: RunUsage = so_far.unwrap_or_default();
    usage.total += more;
    usage.model_calls += 1;
    match by {
        Some(Spender::Subagent) => usage.subagent_tokens = usage.subagent_tokens.saturating_add(more.total()),
        Some(Spender::Chore) => usage.chore_tokens = usage.chore_tokens.saturating_add(more.total()),
        None => {}
    }
    let values = (id.as_str(), serde_json::to_string(&usage)?, sql::now());
    sql.execute("UPDATE runs SET usage = $2, updated_at = $3 WHERE id = $1", values).map(drop)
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
        first_seq,
        created_at: sql::time(row, 7)?,
        updated_at: sql::time(row, 8)?,
    })
}
