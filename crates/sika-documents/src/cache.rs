//! Conversion for a server: each content once, and only a few at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::sync::{OnceCell, Semaphore};

use crate::{Document, Error, Limits, Source, convert};

const MAX_AT_ONCE: usize = 4;
const MAX_ENTRIES: usize = 2000;
const MAX_CACHED_BYTES: usize = 128 << 20;
/// Long enough that a search does not wait again for a file that hangs. A busy machine can be the
/// cause too, so it is not for good.
const FAILURES_KEPT: Duration = Duration::from_secs(300);

type Key = [u8; 32];
type Outcome = OnceCell<(Result<Arc<Document>, Error>, Instant)>;

/// Converts documents, and remembers the latest by their content.
pub struct Converter {
    limits: Limits,
    turns: Semaphore,
    /// The most recently used comes first.
    recent: Mutex<VecDeque<(Key, Arc<Outcome>)>>,
}

impl Default for Converter {
    fn default() -> Self {
        Self::new(Limits::default())
    }
}

impl Converter {
    pub fn new(limits: Limits) -> Self {
        Self { limits, turns: Semaphore::new(MAX_AT_ONCE), recent: Mutex::default() }
    }

    /// Callers that bring the same content share one conversion. Dropping the future ends it.
    pub async fn convert(&self, source: Source) -> Result<Arc<Document>, Error> {
        let hashed = tokio::task::spawn_blocking(move || (key(&source), source)).await;
        let (key, source) = hashed.map_err(|error| Error::Unavailable(error.to_string()))?;
        let outcome = self.outcome(key);
        let work = async || {
            let _turn = self.turns.acquire().await;
            convert(&source, self.limits).await
        };
        let settled = outcome.get_or_try_init(async || match work().await {
            Err(error @ Error::Unavailable(_)) => Err(error),
            converted => Ok((converted.map(Arc::new), Instant::now())),
        });
        let converted = settled.await?.0.clone();
        self.trim();
        converted
    }

    fn outcome(&self, key: Key) -> Arc<Outcome> {
        let mut recent = self.recent.lock();
        let known = recent.iter().position(|(other, _)| *other == key).and_then(|at| recent.remove(at));
        let expired = |outcome: &Outcome| matches!(outcome.get(), Some((Err(_), at)) if at.elapsed() > FAILURES_KEPT);
        let outcome = known.map(|(_, outcome)| outcome).filter(|outcome| !expired(outcome)).unwrap_or_default();
        recent.push_front((key, outcome.clone()));
        outcome
    }

    fn trim(&self) {
        let (mut recent, mut bytes) = (self.recent.lock(), 0);
        let fitting = recent.iter().take(MAX_ENTRIES).take_while(|(_, outcome)| {
            if let Some((Ok(document), _)) = outcome.get() {
                bytes += document.markdown.len();
            }
            bytes <= MAX_CACHED_BYTES
        });
        // The latest stays whatever its size, or each page of it would be a new conversion.
        let kept = fitting.count().max(1);
        recent.truncate(kept);
    }
}

fn key(Source { bytes, kind, media_type, base_url, main_text }: &Source) -> Key {
    Sha256::new()
        .chain_update(format!("{:?}", (kind, media_type, base_url, main_text)))
        .chain_update(bytes)
        .finalize()
        .into()
}
