//! The durable queue. A job belongs to the process that added it for as long as that process
//! lives, and to whoever claims it afterwards. It is deleted when its work is done.

use std::collections::HashMap;

use crate::Store;
use crate::sql::{self, Result, Sql};

/// A job that is first in its lane and is this process's to carry out.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub id: String,
    pub lane: String,
    /// Someone has asked for it to stop.
    pub cancelled: bool,
}

impl Store {
    /// The jobs that are due, oldest first, including those already under way here.
    pub async fn jobs(&self) -> Result<Vec<Job>> {
        let presence = self.presence.clone();
        let list = move |sql: Sql| {
            let query = "SELECT id, lane, cancelled, worker FROM jobs AS job
                WHERE position = (SELECT MIN(position) FROM jobs WHERE lane = job.lane) ORDER BY id";
            let (mut jobs, mut live_peers) = (Vec::new(), HashMap::<String, bool>::new());
            sql.scan(query, [], |row| {
                if !*live_peers.entry(row.get(3)?).or_insert_with_key(|worker| presence.is_live_peer(worker)) {
                    jobs.push(Job { id: row.get(0)?, lane: row.get(1)?, cancelled: sql::count(row, 2)? > 0 });
                }
                Ok(true)
            })?;
            Ok(jobs)
        };
        self.database.read(list).await
    }
}

pub(crate) fn lane_length(sql: Sql, lane: &str) -> Result<u64> {
    sql.number("SELECT COUNT(*) FROM jobs WHERE lane = $1", [lane])
}

pub(crate) fn lane_ids(sql: Sql, lane: &str) -> Result<Vec<String>> {
    sql.all("SELECT id FROM jobs WHERE lane = $1 ORDER BY position", [lane], |row| Ok(row.get(0)?))
}

pub(crate) fn push(sql: Sql, lane: &str, id: &str, worker: &str, payload: Option<String>) -> Result<()> {
    let position = sql.number("SELECT MAX(position) FROM jobs WHERE lane = $1", [lane])? as i64 + 1;
    let insert = "INSERT INTO jobs (lane, position, id, worker, cancelled, payload) VALUES ($1, $2, $3, $4, 0, $5)";
    sql.execute(insert, (lane, position, id, worker, payload)).map(drop)
}

/// Makes the job this process's, unless it is done, not first in its lane, or a live peer's.
pub(crate) fn claim(sql: Sql, presence: &crate::Presence, job: &Job) -> Result<bool> {
    let query = "SELECT id, worker FROM jobs WHERE lane = $1 ORDER BY position";
    let first = sql.first(query, [&job.lane], |row| Ok((row.get::<_, String>(0)?, row.get::<_, String>(1)?)))?;
    let free = first.is_some_and(|(id, worker)| id == job.id && !presence.is_live_peer(&worker));
    if free {
        sql.execute("UPDATE jobs SET worker = $3 WHERE lane = $1 AND id = $2", [&job.lane, &job.id, &presence.id])?;
    }
    Ok(free)
}

pub(crate) fn take_payload<T: serde::de::DeserializeOwned>(sql: Sql, job: &Job) -> Result<Option<T>> {
    let key = [&job.lane, &job.id];
    let payload = sql.first("SELECT payload FROM jobs WHERE lane = $1 AND id = $2", key, |row| sql::json(row, 0))?;
    sql.execute("UPDATE jobs SET payload = NULL WHERE lane = $1 AND id = $2", key)?;
    Ok(payload.flatten())
}

pub(crate) fn cancel(sql: Sql, lane: &str, id: &str) -> Result<()> {
    sql.execute("UPDATE jobs SET cancelled = 1 WHERE lane = $1 AND id = $2", [lane, id]).map(drop)
}

pub(crate) fn remove(sql: Sql, lane: &str, id: &str) -> Result<()> {
    sql.execute("DELETE FROM jobs WHERE lane = $1 AND id = $2", [lane, id]).map(drop)
}
