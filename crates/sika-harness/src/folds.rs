//! The folds of recently used threads, so that a turn does not read its whole journal again.

use indexmap::IndexMap;
use parking_lot::Mutex;
use sika_core::{ThreadId, ThreadState};
use sika_store::{Store, StoreError};

const MAX_THREADS: usize = 256;
/// About 32 MB of text.
const MAX_TOKENS: u64 = 8_000_000;

#[derive(Default)]
pub struct Folds {
    /// Oldest first.
    warm: Mutex<IndexMap<ThreadId, ThreadState>>,
}

impl Folds {
    /// The thread's fold, up to date even if another process has written to the thread.
    pub async fn take(&self, store: &Store, thread: &ThreadId) -> Result<ThreadState, StoreError> {
        let warm = self.warm.lock().shift_remove(thread).unwrap_or_default();
        store.catch_up(thread, warm).await
    }

    pub async fn look<T>(
        &self,
        store: &Store,
        thread: &ThreadId,
        look: impl FnOnce(&ThreadState) -> T,
    ) -> Result<T, StoreError> {
        let state = self.take(store, thread).await?;
        let seen = look(&state);
        self.keep(thread.clone(), state);
        Ok(seen)
    }

    pub fn keep(&self, thread: ThreadId, state: ThreadState) {
        // A workflow may wait for weeks, and holds no memory meanwhile.
        if !state.flow(sika_core::MAIN_FLOW).is_empty() {
            return;
        }
        let mut warm = self.warm.lock();
        warm.insert(thread, state);
        let mut tokens: u64 = warm.values().map(|state| state.context().estimate()).sum();
        while (warm.len() > MAX_THREADS || tokens > MAX_TOKENS)
            && let Some((_, oldest)) = warm.shift_remove_index(0)
        {
            tokens -= oldest.context().estimate();
        }
    }

    pub fn forget(&self, thread: &ThreadId) {
        self.warm.lock().shift_remove(thread);
    }
}
