//! Remembers which models are down, so that calls go straight to a fallback for a while.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::config::Breaker;

pub struct Breakers {
    threshold: u32,
    recovery: Duration,
    /// By model: failures in a row, and when it last failed or was probed.
    failing: Mutex<HashMap<String, (u32, Instant)>>,
}

impl Breakers {
    pub fn new(settings: &Breaker) -> Self {
        let recovery = Duration::from_secs(settings.recovery_timeout_sec);
        Self { threshold: settings.failure_threshold, recovery, failing: Mutex::default() }
    }

    /// Whether to try the model. Once it has had time to recover, one call is let through.
    pub fn admits(&self, model: &str) -> bool {
        match self.failing.lock().get_mut(model) {
            Some((failures, since)) if *failures >= self.threshold => {
                let probe = since.elapsed() >= self.recovery;
                if probe {
                    *since = Instant::now();
                }
                probe
            }
            _ => true,
        }
    }

    /// Counts a failure, and says whether the circuit is open now.
    pub fn failed(&self, model: &str) -> bool {
        let mut failing = self.failing.lock();
        let failures = failing.get(model).map_or(0, |(failures, _)| *failures).saturating_add(1);
        failing.insert(model.into(), (failures, Instant::now()));
        failures >= self.threshold
    }

    pub fn succeeded(&self, model: &str) {
        self.failing.lock().remove(model);
    }
}
