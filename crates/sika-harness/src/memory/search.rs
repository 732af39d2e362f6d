//! Searching a shelf. Its index is built on first use and then kept up with the store.

use std::sync::Arc;

use indexmap::IndexMap;
use sika_core::{ThreadId, UserId};
use sika_memory::{Index, Item, Vector};
use sika_store::{Passage, Shelf, StoreError};
use tokio::sync::Mutex;

use super::Vectors;
use crate::clip;
use crate::setup::blocking;

const MAX_KEPT_INDEXES: usize = 64;
const MAX_QUERY_CHARS: usize = 2000;

/// The most recently used comes last.
#[derive(Default)]
pub struct Indexes(parking_lot::Mutex<IndexMap<UsersShelf, Arc<Mutex<Kept>>>>);

type UsersShelf = (UserId, String);

#[derive(Default)]
struct Kept {
    revision: i64,
    model: String,
    index: Index,
}

impl Indexes {
    fn of(&self, user: UserId, shelf: &str) -> Arc<Mutex<Kept>> {
        let (mut all, key) = (self.0.lock(), (user, shelf.to_owned()));
        let kept = all.shift_remove(&key).unwrap_or_default();
        if all.len() == MAX_KEPT_INDEXES {
            all.shift_remove_index(0);
        }
        all.insert(key, kept.clone());
        kept
    }
}

impl Vectors {
    /// The best passages of those whose sources start with `within`.
    pub(super) async fn search(
        &self,
        shelf: &str,
        query: &str,
        within: &str,
        limit: usize,
    ) -> Result<Vec<Passage>, StoreError> {
        let Some(shelf) = self.store.shelf(shelf).await? else { return Ok(Vec::new()) };
        self.search_shelf(&shelf, query, within, limit).await
    }

    pub(super) async fn search_shelf(
        &self,
        shelf: &Shelf,
        query: &str,
        within: &str,
        limit: usize,
    ) -> Result<Vec<Passage>, StoreError> {
        let query: Arc<str> = clip::ends(query, MAX_QUERY_CHARS / 2, MAX_QUERY_CHARS / 2).into();
        let (model, vector) = self.of_query(&query).await;
        let kept = self.setup.memory.indexes.of(self.store.user(), &shelf.name);
        loop {
            let mut guard = kept.clone().lock_owned().await;
            *guard = self.caught_up(std::mem::take(&mut guard), shelf, &model).await?;
            if !model.is_empty() && guard.index.lacks_vectors() {
                self.request().await?;
            }
            let (query, vector, within) = (query.clone(), vector.clone(), within.to_owned());
            let hits = blocking(move || guard.index.search(&query, vector.as_ref(), &within, limit)).await;
            let passages = self.store.passages(&shelf.name, hits.iter().map(|hit| hit.0).collect()).await?;
            if passages.len() == hits.len() {
                return Ok(passages);
            }
            // Some have gone with their thread.
            *kept.lock().await = Kept::default();
        }
    }

    async fn caught_up(&self, mut kept: Kept, shelf: &Shelf, model: &str) -> Result<Kept, StoreError> {
        if kept.revision < shelf.pruned || kept.model != model {
            kept = Kept { model: model.into(), ..Kept::default() };
        }
        if kept.revision < shelf.revision {
            kept.index = self.store.fold_passages(&shelf.name, kept.revision, model, kept.index, take_in).await?;
            kept.revision = shelf.revision;
        }
        Ok(kept)
    }
}

fn take_in(index: &mut Index, passage: Passage, vector: Option<&[u8]>) {
    if !index.has(passage.id) {
        let group = passage.thread.as_ref().map_or(&*passage.source, ThreadId::as_str);
        index.add(Item { id: passage.id, group, text: &passage.text });
    }
    if let Some(bytes) = vector {
        index.set_vector(passage.id, Vector::from_bytes(bytes));
    }
}
