//! The connections: one writer thread that commits in groups, and a few readers.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::{Semaphore, oneshot};

use crate::sql::{Result, Sql};
use crate::{StoreError, migrations};

const READERS: usize = 4;
const MAX_GROUP: usize = 256;
/// How long to wait for another process's commit.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    /// Outlives a killed process, and reaches the disk with the next fsync.
    Commit,
    Fsync,
}

pub(crate) struct Database {
    path: PathBuf,
    /// Unbounded, but each sender waits for its write, so it holds one item per task at most.
    writes: mpsc::Sender<(Durability, Box<dyn Write>)>,
    idle_readers: Mutex<Vec<Connection>>,
    reader_places: Arc<Semaphore>,
}

impl Database {
    pub fn open(path: PathBuf) -> Result<Self> {
        let connection = connect(&path)?;
        // So that deleting a thread gives its space back. Only a new database takes this setting.
        connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
        migrations::migrate(&connection)?;
        // The log is folded into the database at 1 MB, so a small store stays small on disk.
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 250; PRAGMA journal_size_limit = 1100000;
             PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;",
        )?;
        let (writes, queue) = mpsc::channel();
        let writer = Writer { connection, durability: Durability::Fsync };
        std::thread::Builder::new()
            .name("sika-store".into())
            .spawn(move || writer.serve(&queue))
            .map_err(|error| StoreError::Database(error.to_string()))?;
        Ok(Self { path, writes, idle_readers: Mutex::default(), reader_places: Arc::new(Semaphore::new(READERS)) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Queues `work` at once. It takes effect whole or not at all, whether or not the caller waits.
    pub fn write<T: Send + 'static>(
        &self,
        durability: Durability,
        work: impl FnOnce(Sql) -> Result<T> + Send + 'static,
    ) -> BoxFuture<'static, Result<T>> {
        let (reply, result) = oneshot::channel();
        // If the writer is gone, so is `reply`, and the caller learns of it that way.
        let _ = self.writes.send((durability, Box::new(Pending { work: Some(work), result: None, reply })));
        result.map(|result| result.unwrap_or_else(|_| Err(stopped()))).boxed()
    }

    pub async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(Sql) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let place = self.reader_places.clone().acquire_owned().await.map_err(|_| stopped())?;
        let database = self.clone();
        let read = tokio::task::spawn_blocking(move || {
            let idle = database.idle_readers.lock().pop();
            let connection = idle.map_or_else(|| connect(&database.path), Ok)?;
            let result = work(Sql::new(&connection));
            database.idle_readers.lock().push(connection);
            drop(place);
            result
        });
        read.await.map_err(|_| stopped())?
    }
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(128);
    connection.execute_batch("PRAGMA cache_size = -1024")?;
    Ok(connection)
}

fn stopped() -> StoreError {
    StoreError::Database("the database has stopped".into())
}

trait Write: Send {
    fn apply(&mut self, sql: Sql) -> Result<()>;
    fn finish(self: Box<Self>, committed: Result<()>);
}

struct Pending<T, F> {
    work: Option<F>,
    result: Option<Result<T>>,
    reply: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: FnOnce(Sql) -> Result<T> + Send> Write for Pending<T, F> {
    fn apply(&mut self, sql: Sql) -> Result<()> {
        let work = self.work.take().ok_or_else(stopped)?;
        self.result.insert(work(sql)).as_ref().map(|_| ()).map_err(StoreError::clone)
    }

    fn finish(self: Box<Self>, committed: Result<()>) {
        let _ = self.reply.send(committed.and(self.result.unwrap_or_else(|| Err(stopped()))));
    }
}

struct Writer {
    connection: Connection,
    durability: Durability,
}

impl Writer {
    fn serve(mut self, queue: &mpsc::Receiver<(Durability, Box<dyn Write>)>) {
        while let Ok(first) = queue.recv() {
            let mut group: Vec<_> = std::iter::once(first).chain(queue.try_iter()).take(MAX_GROUP).collect();
            let committed = self.commit(&mut group);
            if !self.connection.is_autocommit() {
                let _ = self.connection.execute_batch("ROLLBACK");
            }
            group.into_iter().for_each(|(_, write)| write.finish(committed.clone()));
        }
    }

    fn commit(&mut self, group: &mut [(Durability, Box<dyn Write>)]) -> Result<()> {
        let fsync = group.iter().any(|(durability, _)| *durability == Durability::Fsync);
        let (wanted, level) = if fsync { (Durability::Fsync, "FULL") } else { (Durability::Commit, "NORMAL") };
        if wanted != self.durability {
            self.connection.pragma_update(None, "synchronous", level)?;
            self.durability = wanted;
        }
        let sql = Sql::new(&self.connection);
        sql.execute("BEGIN IMMEDIATE", [])?;
        for (_, write) in group {
            sql.execute("SAVEPOINT one", [])?;
            if let Err(error) = write.apply(sql) {
                // A full disk ends the whole transaction, and then the whole group has failed.
                sql.execute("ROLLBACK TO one", []).map_err(|_| error)?;
            }
            sql.execute("RELEASE one", [])?;
        }
        sql.execute("COMMIT", []).map(drop)
    }
}
