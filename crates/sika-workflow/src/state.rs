//! The shared state. Each node has a [`View`] of it, which holds the writes of the nodes upstream
//! and no others. Writes are ordered by their place in the graph, never by time, so no result
//! depends on which branch was quicker.

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Key;

pub type Values = Map<String, Value>;
pub(crate) type Keys = IndexMap<String, Key>;

/// How the writes to a key add up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reducer {
    #[default]
    Replace,
    /// A list adds its items, and anything else itself.
    Append,
    /// Like `Append`, without repeats.
    Union,
    /// Objects, field by field.
    Merge,
    Sum,
    Min,
    Max,
}

impl Reducer {
    pub(crate) fn accepts(self, value: &Value) -> Result<(), &'static str> {
        match self {
            _ if value.is_null() => Ok(()),
            Self::Merge if !value.is_object() => Err("an object"),
            Self::Sum | Self::Min | Self::Max if !value.is_number() => Err("a number"),
            _ => Ok(()),
        }
    }

    fn running_total(self, total: &Value, value: &Value) -> Value {
        match (self, total.as_f64().zip(value.as_f64())) {
            (Self::Sum, Some((a, b))) => {
                let exact = total.as_i64().zip(value.as_i64()).and_then(|(a, b)| a.checked_add(b));
                exact.map_or_else(|| (a + b).into(), Value::from)
            }
            (Self::Min, Some((a, b))) if a <= b => total.clone(),
            (Self::Max, Some((a, b))) if a >= b => total.clone(),
            (Self::Sum | Self::Min | Self::Max, _) => value.clone(),
            _ => Value::Null,
        }
    }
}

/// The steps that lead to the write, its node, and its turn among that node's writes.
type Stamp = (u64, usize, usize);
/// The writes to one key, latest first. Views share their common past.
type History = Option<Arc<Write>>;

struct Write {
    stamp: Stamp,
    value: Arc<Value>,
    total: Value,
    earlier: History,
    /// Of all the stamps up to here, to tell where two histories become the same.
    digest: u64,
}

impl Drop for Write {
    /// Dropped one inside the other, a long history would overflow the stack.
    fn drop(&mut self) {
        while let Some(mut write) = self.earlier.take().and_then(Arc::into_inner) {
            self.earlier = write.earlier.take();
        }
    }
}

fn push(reducer: Reducer, earlier: History, stamp: Stamp, value: Arc<Value>) -> History {
    let earlier = earlier.filter(|_| reducer != Reducer::Replace);
    let total = reducer.running_total(earlier.as_ref().map_or(&Value::Null, |write| &write.total), &value);
    let mut hasher = DefaultHasher::new();
    (stamp, earlier.as_ref().map(|write| write.digest)).hash(&mut hasher);
    Some(Arc::new(Write { stamp, value, total, earlier, digest: hasher.finish() }))
}

/// Costs as much as the histories differ.
fn interleave<'a>(reducer: Reducer, histories: impl Iterator<Item = &'a History>) -> History {
    let place = |write: &'a Arc<Write>| ((write.stamp, write.digest), write);
    let mut heads: BTreeMap<_, _> = histories.flatten().map(place).collect();
    let mut later = Vec::new();
    while heads.len() > 1
        && let Some((_, write)) = heads.pop_last()
    {
        later.push(write);
        heads.extend(write.earlier.as_ref().map(place));
    }
    later.into_iter().rev().fold(heads.into_values().next().cloned(), |history, write| match &history {
        Some(last) if last.stamp == write.stamp => history,
        _ => push(reducer, history, write.stamp, write.value.clone()),
    })
}

#[derive(Clone, Default)]
pub(crate) struct View {
    pub depth: u64,
    /// In the order of the keys.
    histories: Arc<Vec<History>>,
}

impl View {
    pub fn new(keys: &Keys, input: &Values) -> Self {
        let defaults = keys.iter().filter(|(_, key)| !key.default.is_null());
        let defaults = defaults.map(|(name, key)| (name.clone(), key.default.clone())).collect();
        Self { depth: 0, histories: Arc::new(vec![None; keys.len()]) }.after(keys, 0, [&defaults, input])
    }

    pub fn joined(keys: &Keys, views: &[Self]) -> Self {
        if let [only] = views {
            return only.clone();
        }
        let history = |(index, key): (usize, &Key)| interleave(key.reducer, views.iter().map(|v| &v.histories[index]));
        let depth = views.iter().map(|view| view.depth).max().unwrap_or(0);
        Self { depth, histories: Arc::new(keys.values().enumerate().map(history).collect()) }
    }

    pub fn after<'a>(&self, keys: &Keys, node: usize, updates: impl IntoIterator<Item = &'a Values>) -> Self {
        let (depth, mut histories) = (self.depth + 1, self.histories.clone());
        for (turn, (name, value)) in updates.into_iter().flatten().enumerate() {
            let Some((index, _, key)) = keys.get_full(name) else { continue };
            if key.reducer == Reducer::Replace || !value.is_null() {
                let history = &mut Arc::make_mut(&mut histories)[index];
                *history = push(key.reducer, history.take(), (depth, node, turn), Arc::new(value.clone()));
            }
        }
        Self { depth, histories }
    }

    /// The values of those of `names` that have one.
    pub fn read<'a>(&self, keys: &Keys, names: impl IntoIterator<Item = &'a String>) -> Values {
        let read = |name: &String| {
            let (index, _, key) = keys.get_full(name)?;
            Some((name.clone(), reduce(key.reducer, &self.histories[index])?))
        };
        names.into_iter().filter_map(read).collect()
    }
}

fn reduce(reducer: Reducer, history: &History) -> Option<Value> {
    let oldest_first = || {
        let writes = std::iter::successors(history.as_deref(), |write| write.earlier.as_deref());
        writes.map(|write| &*write.value).collect::<Vec<_>>().into_iter().rev()
    };
    let items = || oldest_first().flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    let total = || history.as_ref().map(|write| write.total.clone());
    match reducer {
        Reducer::Replace => history.as_ref().map(|write| (*write.value).clone()),
        Reducer::Append => Some(items().cloned().collect()),
        Reducer::Union => {
            let mut seen = HashSet::new();
            Some(items().filter(|item| seen.insert(*item)).cloned().collect())
        }
        Reducer::Merge => {
            Some(Value::Object(oldest_first().filter_map(Value::as_object).flat_map(Map::clone).collect()))
        }
        Reducer::Sum => total().or(Some(json!(0))),
        Reducer::Min | Reducer::Max => total(),
    }
}
