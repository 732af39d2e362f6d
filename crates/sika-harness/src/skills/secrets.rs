//! Secrets for skills. Those that come with a run are held in memory, and never stored.

use std::collections::BTreeMap;
use std::fmt;

use indexmap::IndexMap;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use sika_core::RunId;

/// Beyond this many waiting or paused runs, the oldest loses its secrets.
const MAX_HELD: usize = 4096;
const MAX_BYTES: usize = 32 << 10;

/// Values by the name of their variable.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Secrets(pub BTreeMap<String, String>);

impl TryFrom<BTreeMap<String, String>> for Secrets {
    type Error = String;

    fn try_from(values: BTreeMap<String, String>) -> Result<Self, String> {
        let fits = values.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() <= MAX_BYTES;
        fits.then_some(Self(values)).ok_or_else(|| format!("secrets have at most {} KiB in all", MAX_BYTES >> 10))
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_set().entries(self.0.keys()).finish()
    }
}

#[derive(Default)]
pub struct Held(Mutex<IndexMap<RunId, Secrets>>);

impl Held {
    pub fn keep(&self, run: &RunId, secrets: Secrets) {
        if !secrets.0.is_empty() {
            let mut held = self.0.lock();
            held.insert(run.clone(), secrets);
            if held.len() > MAX_HELD {
                held.shift_remove_index(0);
            }
        }
    }

    pub fn of(&self, run: &RunId) -> Secrets {
        self.0.lock().get(run).cloned().unwrap_or_default()
    }

    pub fn forget(&self, run: &RunId) {
        self.0.lock().shift_remove(run);
    }
}
