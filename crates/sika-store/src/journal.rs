//! Appending and reading entries. An append that does not follow the thread's last entry is
//! refused, which fences a stale writer.

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use rusqlite::Row;
use sika_core::{Entry, Event, Journal, JournalError, Outcome, RunId, Seq, ThreadId, ThreadState};

use crate::database::Durability;
use crate::sql::{self, Result, Sql};
use crate::{Store, StoreError, runs, threads};

const SELECT: &str =
    "SELECT seq, parent, run_id, at, event FROM entries WHERE thread_id = $1 AND seq > $2 ORDER BY seq";
const PAGE_ENTRIES: usize = 128;

/// The next entries of a run.
#[derive(Debug)]
pub struct RunPage {
    pub entries: Vec<Entry>,
    /// Set once the run has ended and no entries remain beyond these.
    pub outcome: Option<Outcome>,
    /// Whether to ask again at once.
    pub has_more: bool,
}

impl Journal for Store {
    fn append(
        &self,
        thread: &ThreadId,
        entries: Vec<Entry>,
    ) -> BoxFuture<'static, std::result::Result<(), JournalError>> {
        let fsync = entries.iter().any(|entry| entry.event.needs_fsync());
        let thread = thread.clone();
        self.database
            .write(if fsync { Durability::Fsync } else { Durability::Commit }, move |sql| {
                append(sql, &thread, &entries)
            })
            .map_err(|error| JournalError(error.to_string()))
            .boxed()
    }
}

impl Store {
    /// Passes the thread's entries up to `until`, or all, through `step`, holding one at a time.
    pub async fn fold<S: Send + 'static>(
        &self,
        thread: &ThreadId,
        until: Option<Seq>,
        mut state: S,
        mut step: impl FnMut(&mut S, &Entry) + Send + 'static,
    ) -> Result<S> {
        let thread = thread.clone();
        let fold = move |sql: Sql| {
            sql.scan(SELECT, (thread.as_str(), 0), |row| {
                let entry = entry(row)?;
                let wanted = until.is_none_or(|until| entry.seq <= until);
                if wanted {
                    step(&mut state, &entry);
                }
                Ok(wanted)
            })?;
            Ok(state)
        };
        self.database.read(fold).await
    }

    /// Applies the entries that `state` has not seen. A fold of a thread that has since been
    /// deleted and made anew is thrown away.
    pub async fn catch_up(&self, thread: &ThreadId, mut state: ThreadState) -> Result<ThreadState> {
        let thread = thread.clone();
        let catch_up = move |sql: Sql| {
            let query = "SELECT at FROM entries WHERE thread_id = $1 AND seq = 1";
            if state.head() > 0 && sql.number(query, [thread.as_str()])? as i64 != state.began().as_millisecond() {
                state = ThreadState::default();
            }
            sql.scan(SELECT, (thread.as_str(), state.head() as i64), |row| {
                state.apply(&entry(row)?);
                Ok(true)
            })?;
            Ok(state)
        };
        self.database.read(catch_up).await
    }

    /// Appends between runs; a busy thread refuses. Usage among the events is counted to `run`.
    pub async fn annotate(&self, thread: &ThreadId, run: Option<RunId>, events: Vec<Event>) -> Result<()> {
        let thread = thread.clone();
        let annotate = move |sql: Sql| {
            threads::require_idle(sql, &thread)?;
            extend(sql, &thread, run.as_ref(), events)
        };
        self.database.write(Durability::Fsync, annotate).await
    }

    pub async fn run_page(&self, run: &RunId, after: Seq) -> Result<RunPage> {
        let run = run.clone();
        let read = move |sql: Sql| {
            // The outcome is read first: if it is there, so are all the entries.
            let query = "SELECT thread_id, first_seq, outcome FROM runs WHERE id = $1";
            let found = sql.first(query, [run.as_str()], |row| {
                Ok((row.get::<_, String>(0)?, sql::count(row, 1)?, sql::json::<Option<Outcome>>(row, 2)?))
            })?;
            let (thread, first, outcome) = found.ok_or_else(|| StoreError::NoRun(run.clone()))?;
            let mut entries = Vec::new();
            if first > 0 {
                sql.scan(SELECT, (thread, after.clamp(first - 1, i64::MAX as u64) as i64), |row| {
                    let entry = entry(row)?;
                    let ours = entry.run.as_ref() == Some(&run);
                    entries.extend(ours.then_some(entry));
                    Ok(ours && entries.len() < PAGE_ENTRIES)
                })?;
            }
            let has_more = entries.len() == PAGE_ENTRIES;
            Ok(RunPage { entries, outcome: outcome.filter(|_| !has_more), has_more })
        };
        self.database.read(read).await
    }
}

fn head(sql: Sql, thread: &ThreadId) -> Result<Seq> {
    sql.number("SELECT MAX(seq) FROM entries WHERE thread_id = $1", [thread.as_str()])
}

fn append(sql: Sql, thread: &ThreadId, entries: &[Entry]) -> Result<()> {
    for (expected, entry) in (head(sql, thread)? + 1..).zip(entries) {
        if entry.seq != expected {
            return Err(StoreError::Fenced(thread.clone()));
        }
        let (seq, parent, event) = (entry.seq as i64, entry.parent as i64, serde_json::to_string(&entry.event)?);
        sql.execute(
            "INSERT INTO entries (thread_id, seq, parent, run_id, at, event) VALUES ($1, $2, $3, $4, $5, $6)",
            (thread.as_str(), seq, parent, entry.run.as_ref().map(RunId::as_str), entry.at.as_millisecond(), event),
        )?;
        summarise(sql, thread, entry)?;
    }
    Ok(())
}

/// Appends to a thread that no run is writing to.
pub(crate) fn extend(sql: Sql, thread: &ThreadId, run: Option<&RunId>, events: Vec<Event>) -> Result<()> {
    append(sql, thread, &Entry::chain(head(sql, thread)?, run, events))
}

/// Keeps the thread's and the run's rows true to the journal.
fn summarise(sql: Sql, thread: &ThreadId, entry: &Entry) -> Result<()> {
    match (&entry.event, &entry.run) {
        (Event::Title(title), _) => threads::set_title(sql, thread, title),
        (Event::RunStarted, Some(run)) => {
            runs::mark_started(sql, run, entry.seq)?;
            threads::touch(sql, thread, None)
        }
        (Event::Reply(reply), Some(run)) => runs::add_usage(sql, run, None, reply.usage),
        (Event::Spent { by, usage, .. }, Some(run)) => runs::add_usage(sql, run, Some(*by), *usage),
        (Event::Delegated(child), _) => runs::add_child(sql, thread, child),
        (Event::Absorbed(other), _) => runs::mark_ended(sql, thread, other, &Outcome::Completed),
        (Event::RunEnded(outcome), Some(run)) => {
            runs::mark_ended(sql, thread, run, outcome)?;
            runs::end_children(sql, thread)?;
            threads::touch(sql, thread, Some(outcome))
        }
        _ => Ok(()),
    }
}

fn entry(row: &Row) -> Result<Entry> {
    Ok(Entry {
        seq: sql::count(row, 0)?,
        parent: sql::count(row, 1)?,
        run: row.get::<_, Option<String>>(2)?.map(RunId::from),
        at: sql::time(row, 3)?,
        event: sql::json(row, 4)?,
    })
}
