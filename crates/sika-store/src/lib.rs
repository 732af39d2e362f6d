//! Threads, their journals, runs and the job queue, in one SQLite file that several processes may
//! share. The `threads` and `runs` rows summarise the journal and change in the same commit.

mod audit;
mod blobs;
mod database;
mod error;
mod jobs;
mod journal;
mod migrations;
mod presence;
mod runs;
mod sql;
mod threads;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

pub use audit::AuditRecord;
pub use error::StoreError;
pub use jobs::{Job, JobKind, Signal};
pub use journal::RunPage;
pub use migrations::FORMAT_VERSION;
pub use runs::{NewRun, RunRecord, RunStatus, RunUsage, WhenBusy};
pub use threads::{ThreadQuery, ThreadRecord, ThreadStatus};

use database::Database;
use presence::Presence;

/// One process's handle on a data folder. Clones share it.
#[derive(Clone)]
pub struct Store {
    database: Arc<Database>,
    presence: Arc<Presence>,
}

impl Store {
    /// Opens the store in `folder`, creating or migrating it as needed.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let unusable =
            |cause: &dyn std::fmt::Display| StoreError::Folder { path: folder.into(), cause: cause.to_string() };
        let workers = folder.join("workers");
        DirBuilder::new().recursive(true).mode(0o700).create(&workers).map_err(|error| unusable(&error))?;

        // Processes that start together take turns to migrate and to announce themselves.
        let _turn = presence::take_turn(&workers).map_err(|error| unusable(&error))?;
        let presence = Presence::announce(&workers).map_err(|error| unusable(&error))?;
        let database = Database::open(folder.join("sika.db")).map_err(|error| unusable(&error))?;
        Ok(Self { database: Arc::new(database), presence: Arc::new(presence) })
    }

    /// Checks that the database is sound and takes writes.
    pub async fn check(&self) -> Result<(), StoreError> {
        let verdict =
            self.database.read(|sql| sql.first("PRAGMA quick_check(1)", [], |row| Ok(row.get::<_, String>(0)?)));
        if let Some(damage) = verdict.await?.filter(|verdict| verdict != "ok") {
            return Err(StoreError::Database(format!(
                "the database is damaged ({damage}); restore sika.db from a backup"
            )));
        }
        let rewrite = |sql: sql::Sql| sql.execute(&format!("PRAGMA user_version = {FORMAT_VERSION}"), []).map(drop);
        self.database.write(database::Durability::Fsync, rewrite).await
    }
}
