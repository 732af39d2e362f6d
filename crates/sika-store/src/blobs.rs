//! Large values, stored once by content and kept while any thread names them.

use bytes::Bytes;
use sika_core::{BlobId, ThreadId};

use crate::database::Durability;
use crate::sql::{Result, Sql};
use crate::{Store, threads};

impl Store {
    pub async fn put_blob(&self, thread: &ThreadId, content: Bytes) -> Result<BlobId> {
        let thread = thread.clone();
        self.write(Durability::Commit, move |sql| {
            threads::check_owner(sql, &thread).and_then(|()| put(sql, &thread, &content))
        })
        .await
    }

    pub async fn blob(&self, id: &BlobId) -> Result<Option<Bytes>> {
        let id = id.clone();
        let read = |row: &rusqlite::Row| Ok(Bytes::from(row.get::<_, Vec<u8>>(0)?));
        let query = "SELECT content FROM blobs WHERE id = $1 AND ($2 IS NULL OR EXISTS (
            SELECT 1 FROM thread_blobs JOIN threads ON threads.id = thread_id WHERE blob_id = $1 AND owner = $2))";
        self.read(move |sql| sql.first(query, (id.as_str(), sql.viewer()), read)).await
    }
}

pub(crate) fn put(sql: Sql, thread: &ThreadId, content: &[u8]) -> Result<BlobId> {
    let id = BlobId::of(content);
    sql.execute("INSERT INTO blobs (id, content) VALUES ($1, $2) ON CONFLICT DO NOTHING", (id.as_str(), content))?;
    let link = "INSERT INTO thread_blobs (thread_id, blob_id) VALUES ($1, $2) ON CONFLICT DO NOTHING";
    sql.execute(link, [thread.as_str(), id.as_str()])?;
    Ok(id)
}

/// Deletes the blobs that no other thread names.
pub(crate) fn release(sql: Sql, thread: &ThreadId) -> Result<()> {
    let delete = "DELETE FROM blobs WHERE id IN (SELECT blob_id FROM thread_blobs WHERE thread_id = $1)
        AND NOT EXISTS (SELECT 1 FROM thread_blobs WHERE blob_id = blobs.id AND thread_id <> $1)";
    sql.execute(delete, [thread.as_str()]).map(drop)
}
