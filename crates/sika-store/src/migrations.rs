//! Brings a database to the current format. A released migration is never edited; add the next.

use rusqlite::Connection;

use crate::StoreError;
use crate::sql::Result;

const MIGRATIONS: &[&str] = &[include_str!("../migrations/1.sql")];

/// The version of the stored format that this build writes.
pub const FORMAT_VERSION: u32 = MIGRATIONS.len() as u32;

pub(crate) fn migrate(connection: &Connection) -> Result<()> {
    let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if found > FORMAT_VERSION {
        return Err(StoreError::Database(format!(
            "a newer Sika wrote it (format {found}; this one reads up to {FORMAT_VERSION}), so it needs an upgrade"
        )));
    }
    for (version, script) in (1..).zip(MIGRATIONS).skip(found as usize) {
        connection.execute_batch(&format!("BEGIN IMMEDIATE; {script} PRAGMA user_version = {version}; COMMIT;"))?;
    }
    Ok(())
}
