//! Where a run and its followers meet. A feed lasts as long as either side holds it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use sika_core::{Live, RunId};
use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Feeds(Arc<Mutex<HashMap<RunId, Weak<Feed>>>>);

pub struct Feed {
    pub live: watch::Sender<Live>,
    /// This process is carrying the run out, so every change is announced.
    local: AtomicBool,
    run: RunId,
    feeds: Feeds,
}

/// Held by whoever carries the run out.
pub struct Publishing(Arc<Feed>);

impl Feeds {
    pub fn of(&self, run: &RunId) -> Arc<Feed> {
        let mut feeds = self.0.lock();
        feeds.get(run).and_then(Weak::upgrade).unwrap_or_else(|| {
            let feed = Arc::new(Feed {
                live: watch::Sender::default(),
                local: false.into(),
                run: run.clone(),
                feeds: self.clone(),
            });
            feeds.insert(run.clone(), Arc::downgrade(&feed));
            feed
        })
    }

    pub fn publish(&self, run: &RunId) -> Publishing {
        let feed = self.of(run);
        feed.local.store(true, Ordering::SeqCst);
        Publishing(feed)
    }
}

impl Feed {
    pub fn is_local(&self) -> bool {
        self.local.load(Ordering::SeqCst)
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        let mut feeds = self.feeds.0.lock();
        if feeds.get(&self.run).is_some_and(|feed| feed.strong_count() == 0) {
            feeds.remove(&self.run);
        }
    }
}

impl Publishing {
    pub fn sender(&self) -> watch::Sender<Live> {
        self.0.live.clone()
    }
}

impl Drop for Publishing {
    fn drop(&mut self) {
        self.0.local.store(false, Ordering::SeqCst);
        self.0.live.send_modify(|live| live.draft = None);
    }
}
