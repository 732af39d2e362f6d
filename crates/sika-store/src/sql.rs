//! The few calls that queries go through. Queries keep to SQL that is not particular to SQLite:
//! `$1` placeholders, JSON as text, times as milliseconds.

use jiff::Timestamp;
use rusqlite::{CachedStatement, Connection, Params, Row};
use serde::de::DeserializeOwned;
use sika_core::UserId;

use crate::StoreError;

pub(crate) type Result<T> = std::result::Result<T, StoreError>;

#[derive(Clone, Copy)]
pub(crate) struct Sql<'a> {
    pub connection: &'a Connection,
    /// The only user whose things may be seen, if there is one.
    pub user: Option<&'a UserId>,
}

impl<'a> Sql<'a> {
    pub fn new(connection: &'a Connection) -> Self {
        Self { connection, user: None }
    }

    /// For `$n IS NULL OR owner = $n`.
    pub fn viewer(self) -> Option<&'a str> {
        self.user.map(UserId::as_str)
    }

    /// Whose the things are that are created or listed.
    pub fn owner(self) -> String {
        self.user.map_or_else(|| UserId::owner().to_string(), UserId::to_string)
    }

    /// Returns the number of rows changed.
    pub fn execute(self, query: &str, params: impl Params) -> Result<usize> {
        Ok(self.prepare(query)?.execute(params)?)
    }

    /// Visits rows until `visit` returns false.
    pub fn scan(self, query: &str, params: impl Params, mut visit: impl FnMut(&Row) -> Result<bool>) -> Result<()> {
        let mut statement = self.prepare(query)?;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()?
            && visit(row)?
        {}
        Ok(())
    }

    pub fn all<T>(self, query: &str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.prepare(query)?.query_and_then(params, read)?.collect()
    }

    pub fn first<T>(self, query: &str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Option<T>> {
        self.prepare(query)?.query_and_then(params, read)?.next().transpose()
    }

    /// The first column of the first row; zero for none or null.
    pub fn number(self, query: &str, params: impl Params) -> Result<u64> {
        Ok(self.first(query, params, |row| count(row, 0))?.unwrap_or(0))
    }

    fn prepare(self, query: &str) -> Result<CachedStatement<'a>> {
        // SQLite numbers `$n` by first use, and `?n` by n.
        Ok(self.connection.prepare_cached(&query.replace('$', "?"))?)
    }
}

pub(crate) fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

pub(crate) fn count(row: &Row, column: usize) -> Result<u64> {
    Ok(row.get::<_, Option<i64>>(column)?.unwrap_or(0) as u64)
}

pub(crate) fn time(row: &Row, column: usize) -> Result<Timestamp> {
    Ok(Timestamp::from_millisecond(row.get(column)?).unwrap_or_default())
}

pub(crate) fn time_if_any(row: &Row, column: usize) -> Result<Option<Timestamp>> {
    row.get::<_, Option<i64>>(column)?.map(|_| time(row, column)).transpose()
}

/// Reads an id, checking it as its type requires.
pub(crate) fn id<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    Ok(serde_json::from_value(row.get::<_, Option<String>>(column)?.into())?)
}

/// Reads a JSON column. SQL null reads as JSON null.
pub(crate) fn json<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    let text = row.get_ref(column)?.as_str_or_null().map_err(rusqlite::Error::from)?;
    let mut reader = serde_json::Deserializer::from_str(text.unwrap_or("null"));
    // A value that was accepted just under the depth limit is stored a few levels deeper.
    reader.disable_recursion_limit();
    Ok(T::deserialize(&mut reader)?)
}
