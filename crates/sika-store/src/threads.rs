//! Thread records: what lists and lookups need without reading a journal.

use jiff::Timestamp;
use rusqlite::Row;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sika_core::{Outcome, ThreadId};

use crate::database::Durability;
use crate::sql::{self, Result, Sql};
use crate::{Store, StoreError, blobs};

#[derive(Clone, Debug, PartialEq)]
pub struct ThreadRecord {
    pub id: ThreadId,
    /// Set for a sub-agent's thread.
    pub parent: Option<ThreadId>,
    pub title: Option<String>,
    pub metadata: Map<String, Value>,
    pub status: ThreadStatus,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ThreadStatus {
    Idle,
    Busy,
    /// Its last run paused for a person.
    Interrupted,
    /// Its last run failed.
    Error,
}

#[derive(Clone, Debug, Default)]
pub struct ThreadQuery {
    /// Only threads whose metadata has all these values.
    pub metadata: Map<String, Value>,
    pub status: Option<ThreadStatus>,
    pub offset: usize,
    pub limit: usize,
}

const SELECT: &str = "SELECT id, metadata, status, created_at, updated_at,
    (SELECT COUNT(*) FROM jobs WHERE lane = threads.id), title, parent_id FROM threads";

impl Store {
    /// Returns the thread, and whether it is new. An existing thread is left as it is.
    pub async fn create_thread(&self, id: ThreadId, metadata: Map<String, Value>) -> Result<(ThreadRecord, bool)> {
        let create = move |sql: Sql| {
            let created = ensure(sql, &id, None, &metadata)?;
            Ok((load(sql, &id)?, created))
        };
        self.database.write(Durability::Fsync, create).await
    }

    pub async fn thread(&self, id: &ThreadId) -> Result<ThreadRecord> {
        let id = id.clone();
        self.database.read(move |sql| load(sql, &id)).await
    }

    /// The most recently updated first. Sub-agents' threads are left out.
    pub async fn threads(&self, query: ThreadQuery) -> Result<Vec<ThreadRecord>> {
        let search = move |sql: Sql| {
            let (mut found, mut skipped) = (Vec::new(), 0);
            sql.scan(&format!("{SELECT} WHERE parent_id IS NULL ORDER BY updated_at DESC, id DESC"), [], |row| {
                let thread = record(row)?;
                let matches = query.status.is_none_or(|status| status == thread.status)
                    && query.metadata.iter().all(|(key, value)| thread.metadata.get(key) == Some(value));
                if matches && skipped < query.offset {
                    skipped += 1;
                } else if matches && found.len() < query.limit {
                    found.push(thread);
                }
                Ok(found.len() < query.limit)
            })?;
            Ok(found)
        };
        self.database.read(search).await
    }

    /// Merges `changes` into the thread's metadata.
    pub async fn update_thread(&self, id: &ThreadId, changes: Map<String, Value>) -> Result<ThreadRecord> {
        let id = id.clone();
        let update = move |sql: Sql| {
            let mut metadata = load(sql, &id)?.metadata;
            metadata.extend(changes);
            let metadata = serde_json::to_string(&metadata)?;
            sql.execute(
                "UPDATE threads SET metadata = $2, updated_at = $3 WHERE id = $1",
                (id.as_str(), metadata, sql::now()),
            )?;
            load(sql, &id)
        };
        self.database.write(Durability::Fsync, update).await
    }

    /// Removes an idle thread with its journal, its runs and the blobs that only it names.
    pub async fn delete_thread(&self, id: &ThreadId) -> Result<()> {
        let id = id.clone();
        let delete = move |sql: Sql| {
            require_idle(sql, &id)?;
            blobs::release(sql, &id)?;
            sql.execute("DELETE FROM threads WHERE id = $1", [id.as_str()]).map(drop)
        };
        self.database.write(Durability::Fsync, delete).await
    }
}

/// Creates the thread unless it exists, and says whether it did.
pub(crate) fn ensure(
    sql: Sql,
    id: &ThreadId,
    parent: Option<&ThreadId>,
    metadata: &Map<String, Value>,
) -> Result<bool> {
    let (metadata, status) = (serde_json::to_string(metadata)?, serde_json::to_string(&ThreadStatus::Idle)?);
    let insert = "INSERT INTO threads (id, parent_id, metadata, status, created_at, updated_at)
        VALUES ($1, $2, $3, $4, $5, $5) ON CONFLICT DO NOTHING";
    Ok(sql.execute(insert, (id.as_str(), parent.map(ThreadId::as_str), metadata, status, sql::now()))? == 1)
}

/// Loads a thread that its user may change.
pub(crate) fn load_lead(sql: Sql, id: &ThreadId) -> Result<ThreadRecord> {
    let thread = load(sql, id)?;
    if thread.parent.is_some() { Err(StoreError::ChildThread(thread.id)) } else { Ok(thread) }
}

pub(crate) fn require_idle(sql: Sql, id: &ThreadId) -> Result<()> {
    if load_lead(sql, id)?.status == ThreadStatus::Busy { Err(StoreError::Busy(id.clone())) } else { Ok(()) }
}

pub(crate) fn set_title(sql: Sql, id: &ThreadId, title: &str) -> Result<()> {
    sql.execute("UPDATE threads SET title = $2 WHERE id = $1", [id.as_str(), title]).map(drop)
}

/// Marks the thread as just used. `outcome` is that of the run that has ended, if one has.
pub(crate) fn touch(sql: Sql, id: &ThreadId, outcome: Option<&Outcome>) -> Result<()> {
    let status = match outcome {
        Some(Outcome::Failed { .. } | Outcome::TimedOut) => ThreadStatus::Error,
        Some(Outcome::Paused) => ThreadStatus::Interrupted,
        _ => ThreadStatus::Idle,
    };
    let values = (id.as_str(), serde_json::to_string(&status)?, sql::now());
    sql.execute("UPDATE threads SET status = $2, updated_at = $3 WHERE id = $1", values).map(drop)
}

pub(crate) fn load(sql: Sql, id: &ThreadId) -> Result<ThreadRecord> {
    sql.first(&format!("{SELECT} WHERE id = $1"), [id.as_str()], record)?
        .ok_or_else(|| StoreError::NoThread(id.clone()))
}

fn record(row: &Row) -> Result<ThreadRecord> {
    Ok(ThreadRecord {
        id: sql::id(row, 0)?,
        parent: sql::id(row, 7)?,
        title: row.get(6)?,
        metadata: sql::json(row, 1)?,
        status: if sql::count(row, 5)? > 0 { ThreadStatus::Busy } else { sql::json(row, 2)? },
        created_at: sql::time(row, 3)?,
        updated_at: sql::time(row, 4)?,
    })
}
