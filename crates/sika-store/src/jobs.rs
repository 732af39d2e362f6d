//! The durable queue. A job belongs to the process that added it for as long as that process
//! lives, and to whoever claims it afterwards. It is deleted when its work is done.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Store;
use crate::database::Durability;
use crate::presence::Presence;
use crate::sql::{self, Result, Sql};

const NOBODY: &str = "nobody";

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub id: String,
    /// The jobs of a lane run one at a time, in order.
    pub lane: String,
    pub kind: JobKind,
    pub signal: Option<Signal>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobKind {
    Run,
    /// A run whose input the run ahead of it takes in, if that one is still going.
    Steer,
    Title,
    /// Tells a client that a run has ended.
    Webhook,
    /// Starts a schedule's next run.
    Schedule,
    /// Wakes a workflow that waits for a time.
    Alarm,
    /// Learns from a conversation that has gone quiet.
    Memory,
    /// Makes the vectors that a user's passages lack.
    Embed,
}

impl Job {
    pub fn new(kind: JobKind, lane: String) -> Self {
        Self { id: sika_core::new_id(), lane, kind, signal: None }
    }
}

impl JobKind {
    pub fn is_run(self) -> bool {
        matches!(self, Self::Run | Self::Steer)
    }
}

/// What someone has asked of a job that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    Pause,
    Cancel,
}

impl Store {
    /// The jobs that are due, first in their lanes and this process's to carry out, those under way
    /// included. Higher priorities come first, then older jobs.
    pub async fn jobs(&self) -> Result<Vec<Job>> {
        let presence = self.presence.clone();
        let list = move |sql: Sql| {
            let query = "SELECT id, lane, kind, signal, worker FROM jobs AS job
                WHERE due_at <= $1
                AND position = (SELECT MIN(position) FROM jobs WHERE lane = job.lane) ORDER BY priority DESC, id";
            let (mut jobs, mut live_peers) = (Vec::new(), HashMap::<String, bool>::new());
            sql.scan(query, [sql::now()], |row| {
                if !*live_peers.entry(row.get(4)?).or_insert_with_key(|worker| presence.is_live_peer(worker)) {
                    let (kind, signal) = (sql::json(row, 2)?, sql::json(row, 3)?);
                    jobs.push(Job { id: row.get(0)?, lane: row.get(1)?, kind, signal });
                }
                Ok(true)
            })?;
            Ok(jobs)
        };
        self.read(list).await
    }

    /// Queues background work, unless its lane already holds a job.
    pub async fn add_job(&self, kind: JobKind, lane: String, payload: String) -> Result<()> {
        let presence = self.presence.clone();
        let add = move |sql: Sql| match lane_length(sql, &lane)? {
            0 => push(sql, &presence, &Job::new(kind, lane), 0, Some(Timestamp::now()), Some(payload)),
            _ => Ok(()),
        };
        self.write(Durability::Commit, add).await
    }

    /// Takes up background work and returns its payload. `None` means it is no longer to be had.
    pub async fn claim_job<T: DeserializeOwned + Send + 'static>(&self, job: Job) -> Result<Option<T>> {
        let presence = self.presence.clone();
        let claim = move |sql: Sql| if claim(sql, &presence, &job)? { payload(sql, &job) } else { Ok(None) };
        self.write(Durability::Commit, claim).await
    }

    /// Puts claimed work off until `due`, when it is taken up again with this payload.
    pub async fn defer_job(&self, job: Job, due: Timestamp, payload: String) -> Result<()> {
        let update = "UPDATE jobs SET due_at = $3, payload = $4 WHERE lane = $1 AND id = $2";
        let defer = move |sql: Sql| sql.execute(update, (job.lane, job.id, due.as_millisecond(), payload)).map(drop);
        self.write(Durability::Commit, defer).await
    }

    pub async fn finish_job(&self, job: Job) -> Result<()> {
        self.write(Durability::Commit, move |sql| remove(sql, &job.lane, &job.id)).await
    }
}

pub(crate) fn lane_length(sql: Sql, lane: &str) -> Result<u64> {
    sql.number("SELECT COUNT(*) FROM jobs WHERE lane = $1", [lane])
}

pub(crate) fn lane_ids(sql: Sql, lane: &str) -> Result<Vec<String>> {
    sql.all("SELECT id FROM jobs WHERE lane = $1 ORDER BY position", [lane], |row| Ok(row.get(0)?))
}

/// The ids and payloads of the lane's jobs of one kind that have not started.
pub(crate) fn waiting<T: DeserializeOwned>(sql: Sql, lane: &str, kind: JobKind) -> Result<Vec<(String, T)>> {
    let query = "SELECT id, payload FROM jobs WHERE lane = $1 AND kind = $2 AND payload IS NOT NULL
        AND due_at <= $3 ORDER BY position";
    sql.all(query, (lane, serde_json::to_string(&kind)?, sql::now()), |row| Ok((row.get(0)?, sql::json(row, 1)?)))
}

/// A job that has no `due` time waits for [`release`].
pub(crate) fn push(
    sql: Sql,
    presence: &Presence,
    job: &Job,
    priority: i32,
    due: Option<Timestamp>,
    payload: Option<String>,
) -> Result<()> {
    let position = sql.number("SELECT MAX(position) FROM jobs WHERE lane = $1", [&job.lane])? as i64 + 1;
    let insert = "INSERT INTO jobs (lane, position, id, kind, priority, due_at, worker, payload)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
    let (kind, due) = (serde_json::to_string(&job.kind)?, due.map(Timestamp::as_millisecond));
    // Whoever is there when it falls due may take a job that has to wait.
    let worker = if due.is_some_and(|due| due <= sql::now()) { presence.id.as_str() } else { NOBODY };
    sql.execute(insert, (&job.lane, position, &job.id, kind, priority, due, worker, payload)).map(drop)
}

pub(crate) fn release(sql: Sql, lane: &str) -> Result<()> {
    sql.execute("UPDATE jobs SET due_at = $2 WHERE lane = $1", (lane, sql::now())).map(drop)
}

pub(crate) fn clear(sql: Sql, lane: &str) -> Result<()> {
    sql.execute("DELETE FROM jobs WHERE lane = $1", [lane]).map(drop)
}

/// Makes the job this process's, unless it is done, put off, not first in its lane, or a live peer's.
pub(crate) fn claim(sql: Sql, presence: &Presence, job: &Job) -> Result<bool> {
    let query = "SELECT id = $2 AND due_at <= $3, worker FROM jobs WHERE lane = $1 ORDER BY position";
    let read = |row: &rusqlite::Row| {
        Ok(row.get::<_, Option<bool>>(0)? == Some(true) && !presence.is_live_peer(&row.get::<_, String>(1)?))
    };
    let free = sql.first(query, (&job.lane, &job.id, sql::now()), read)? == Some(true);
    if free {
        sql.execute("UPDATE jobs SET worker = $3 WHERE lane = $1 AND id = $2", [&job.lane, &job.id, &presence.id])?;
    }
    Ok(free)
}

fn payload<T: DeserializeOwned>(sql: Sql, job: &Job) -> Result<Option<T>> {
    let query = "SELECT payload FROM jobs WHERE lane = $1 AND id = $2";
    Ok(sql.first(query, [&job.lane, &job.id], |row| sql::json(row, 0))?.flatten())
}

pub(crate) fn take_payload<T: DeserializeOwned>(sql: Sql, job: &Job) -> Result<Option<T>> {
    let payload = payload(sql, job)?;
    sql.execute("UPDATE jobs SET payload = NULL WHERE lane = $1 AND id = $2", [&job.lane, &job.id])?;
    Ok(payload)
}

/// A pause never replaces a cancel.
pub(crate) fn signal(sql: Sql, lane: &str, id: &str, signal: Signal) -> Result<()> {
    let update = "UPDATE jobs SET signal = $3 WHERE lane = $1 AND id = $2 AND (signal IS NULL OR signal <> $4)";
    let (signal, cancel) = (serde_json::to_string(&signal)?, serde_json::to_string(&Signal::Cancel)?);
    sql.execute(update, (lane, id, signal, cancel)).map(drop)
}

pub(crate) fn remove(sql: Sql, lane: &str, id: &str) -> Result<()> {
    sql.execute("DELETE FROM jobs WHERE lane = $1 AND id = $2", [lane, id]).map(drop)
}
