//! The durable queue. A job belongs to the process that added it for as long as that process
//! lives, and to whoever claims it afterwards. It is deleted when its work is done.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Store;
use crate::database::Durability;
use crate::presence::Presence;
use crate::sql::{self, Result, Sql};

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
}

/// What someone has asked of a job that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    Pause,
    Cancel,
}

impl Store {
    /// The jobs that are first in their lanes and this process's to carry out, those under way
    /// included. Higher priorities come first, then older jobs.
    pub async fn jobs(&self) -> Result<Vec<Job>> {
        let presence = self.presence.clone();
        let list = move |sql: Sql| {
            let query = "SELECT id, lane, kind, signal, worker FROM jobs AS job
                WHERE position = (SELECT MIN(position) FROM jobs WHERE lane = job.lane) ORDER BY priority DESC, id";
            let (mut jobs, mut live_peers) = (Vec::new(), HashMap::<String, bool>::new());
            sql.scan(query, [], |row| {
                if !*live_peers.entry(row.get(4)?).or_insert_with_key(|worker| presence.is_live_peer(worker)) {
                    let (kind, signal) = (sql::json(row, 2)?, sql::json(row, 3)?);
                    jobs.push(Job { id: row.get(0)?, lane: row.get(1)?, kind, signal });
                }
                Ok(true)
            })?;
            Ok(jobs)
        };
        self.database.read(list).await
    }

    /// Queues background work, unless its lane already holds a job.
    pub async fn add_job(&self, kind: JobKind, lane: String, payload: String) -> Result<()> {
        let presence = self.presence.clone();
        let add = move |sql: Sql| match lane_length(sql, &lane)? {
            0 => push(sql, &presence, &Job { id: sika_core::new_id(), lane, kind, signal: None }, 0, Some(payload)),
            _ => Ok(()),
        };
        self.database.write(Durability::Commit, add).await
    }

    /// Takes up background work and returns its payload. `None` means it is no longer to be had.
    pub async fn claim_job<T: DeserializeOwned + Send + 'static>(&self, job: Job) -> Result<Option<T>> {
        let presence = self.presence.clone();
        let claim = move |sql: Sql| if claim(sql, &presence, &job)? { payload(sql, &job) } else { Ok(None) };
        self.database.write(Durability::Commit, claim).await
    }

    pub async fn finish_job(&self, job: Job) -> Result<()> {
        self.database.write(Durability::Commit, move |sql| remove(sql, &job.lane, &job.id)).await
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
    let query = "SELECT id, payload FROM jobs WHERE lane = $1 AND kind = $2 AND payload IS NOT NULL ORDER BY position";
    sql.all(query, (lane, serde_json::to_string(&kind)?), |row| Ok((row.get(0)?, sql::json(row, 1)?)))
}

pub(crate) fn push(sql: Sql, presence: &Presence, job: &Job, priority: i32, payload: Option<String>) -> Result<()> {
    let position = sql.number("SELECT MAX(position) FROM jobs WHERE lane = $1", [&job.lane])? as i64 + 1;
    sql.execute(
        "INSERT INTO jobs (lane, position, id, kind, priority, worker, payload) VALUES ($1, $2, $3, $4, $5, $6, $7)",
        (&job.lane, position, &job.id, serde_json::to_string(&job.kind)?, priority, &presence.id, payload),
    )
    .map(drop)
}

/// Makes the job this process's, unless it is done, not first in its lane, or a live peer's.
pub(crate) fn claim(sql: Sql, presence: &Presence, job: &Job) -> Result<bool> {
    let query = "SELECT id, worker FROM jobs WHERE lane = $1 ORDER BY position";
    let first = sql.first(query, [&job.lane], |row| Ok((row.get::<_, String>(0)?, row.get::<_, String>(1)?)))?;
    let free = first.is_some_and(|(id, worker)| id == job.id && !presence.is_live_peer(&worker));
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
