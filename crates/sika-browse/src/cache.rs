//! Recent answers, kept for a time. Callers who ask the same thing at once share one request.

use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

const MAX_BYTES: u64 = 64 << 20;
const USUAL_ENTRIES: usize = 64;
/// Stands for the key and the bookkeeping.
const ENTRY_BYTES: u64 = 4096;

pub trait Weighed {
    fn bytes(&self) -> usize;
}

type Stamped<V> = (Arc<V>, Instant);

pub struct Cache<K, V> {
    ttl: Duration,
    entries: quick_cache::sync::Cache<K, Stamped<V>, BySize>,
}

#[derive(Clone)]
struct BySize;

impl<K, V: Weighed> Weighter<K, Stamped<V>> for BySize {
    fn weight(&self, _: &K, (value, _): &Stamped<V>) -> u64 {
        ENTRY_BYTES + value.bytes() as u64
    }
}

impl<K: Clone + Eq + Hash, V: Weighed> Cache<K, V> {
    pub fn new(ttl: Duration) -> Self {
        // With one shard, a single long document may take all the room.
        let options =
            OptionsBuilder::new().shards(1).estimated_items_capacity(USUAL_ENTRIES).weight_capacity(MAX_BYTES).build();
        let options = options.expect("both capacities are set");
        let entries =
            quick_cache::sync::Cache::with_options(options, BySize, DefaultHashBuilder::default(), Default::default());
        Self { ttl, entries }
    }

    /// Errors are not kept.
    pub async fn get<E>(&self, key: &K, find: impl Future<Output = Result<V, E>>) -> Result<Arc<V>, E> {
        self.entries.remove_if(key, |(_, stored)| stored.elapsed() >= self.ttl);
        let stamped = async { Ok((Arc::new(find.await?), Instant::now())) };
        Ok(self.entries.get_or_insert_async(key, stamped).await?.0)
    }

    pub fn forget(&self, key: &K) {
        self.entries.remove(key);
    }
}
