//! Replays the LangGraph checkpoints that lead to a thread's latest one. A full checkpoint holds all
//! the messages that the model sees; a delta one holds none, and follows from its parent's writes.

use std::collections::HashMap;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use jiff::Timestamp;
use rmpv::Value as Packed;
use rusqlite::Connection;
use serde_json::Value;

use super::history::History;
use super::msgpack::{self, OVERWRITE};
use super::source::{Source, time};

const REMOVE_ALL: &str = "__remove_all__";
const OF_THREAD: &str = "WHERE thread_id = ?1 AND checkpoint_ns = ''";

pub struct Checkpoints<'a> {
    database: &'a Connection,
    thread: &'a str,
    /// Oldest first, without those of abandoned branches.
    line: Vec<String>,
}

impl<'a> Checkpoints<'a> {
    pub fn of(source: &'a Source, thread: &'a str) -> Result<Option<Self>> {
        let mut found = Vec::new();
        for database in source.with_table("checkpoints") {
            let query = format!("SELECT checkpoint_id, parent_checkpoint_id FROM checkpoints {OF_THREAD}");
            let mut query = database.prepare_cached(&query)?;
            let rows = query.query_map([thread], |row| Ok((row.get(0)?, row.get(1)?)))?;
            let mut parents: HashMap<String, Option<String>> = rows.collect::<Result<_, _>>()?;
            // Their ids sort by time.
            let (mut next, mut line) = (parents.keys().max().cloned(), Vec::new());
            while let Some((id, parent)) = next.and_then(|id| parents.remove_entry(&id)) {
                line.push(id);
                next = parent;
            }
            line.reverse();
            found.extend((!line.is_empty()).then_some(Self { database, thread, line }));
        }
        Ok(found.into_iter().max_by(|one, other| one.latest().cmp(other.latest())))
    }

    pub fn latest(&self) -> &str {
        self.line.last().map_or("", String::as_str)
    }

    /// Returns what was said, and the last values of the channels other than `messages`.
    pub fn replay(&self) -> Result<(History, Value)> {
        let mut replay = Replay { history: History::default(), messages: IndexMap::new(), checkpoint: Packed::Nil };
        let mut parent = None;
        for id in &self.line {
            self.step(&mut replay, id, parent.replace(id)).with_context(|| format!("cannot read checkpoint {id}"))?;
        }
        let channels = replay.checkpoint["channel_values"].as_map().into_iter().flatten();
        let others = channels.filter(|(name, _)| name.as_str() != Some("messages")).cloned().collect();
        Ok((replay.history, msgpack::to_json(&Packed::Map(others))?))
    }

    fn step(&self, replay: &mut Replay, id: &str, parent: Option<&String>) -> Result<()> {
        let query = format!("SELECT type, checkpoint FROM checkpoints {OF_THREAD} AND checkpoint_id = ?2");
        let checkpoint = self.values(&query, id)?.pop().context("it is missing")?;
        let (values, version) = (&checkpoint["channel_values"], &checkpoint["channel_versions"]["messages"]);
        let mut changes = Vec::new();
        if values["messages"].is_nil() {
            let query = format!(
                "SELECT type, value FROM writes {OF_THREAD} AND checkpoint_id = ?2 AND channel = 'messages'
                AND type <> 'null' ORDER BY task_id, idx"
            );
            changes = parent.map(|parent| self.values(&query, parent)).transpose()?.unwrap_or_default();
        } else if *version != replay.checkpoint["channel_versions"]["messages"] {
            replay.messages.clear();
            changes.push(values["messages"].clone());
        }
        for change in &changes {
            replay.merge(msgpack::to_json(change)?);
        }
        if !changes.is_empty() {
            let at = checkpoint["ts"].as_str().and_then(time).unwrap_or_else(Timestamp::now);
            replay.history.see(replay.messages.values(), values["summary_text"].as_str(), at);
        }
        replay.checkpoint = checkpoint;
        Ok(())
    }

    fn values(&self, query: &str, id: &str) -> Result<Vec<Packed>> {
        let mut query = self.database.prepare_cached(query)?;
        let read = |row: &rusqlite::Row| msgpack::read(row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_bytes()?);
        query.query_and_then([self.thread, id], read)?.collect()
    }
}

struct Replay {
    history: History,
    /// What the model sees at this point, by id.
    messages: IndexMap<String, Value>,
    checkpoint: Packed,
}

impl Replay {
    /// As LangGraph adds messages: one with a known id replaces or removes its namesake.
    fn merge(&mut self, mut change: Value) {
        if let Some(all) = change.get_mut(OVERWRITE).map(Value::take) {
            self.messages.clear();
            change = all;
        }
        let messages = if let Value::Array(messages) = change { messages } else { vec![change] };
        for mut message in messages.into_iter().filter(Value::is_object) {
            let id = message["id"].as_str().map_or_else(sika::new_id, str::to_owned);
            message["id"] = id.clone().into();
            match message["type"].as_str() {
                Some("remove") if id == REMOVE_ALL => self.messages.clear(),
                Some("remove") => drop(self.messages.shift_remove(&id)),
                _ => drop(self.messages.insert(id, message)),
            }
        }
    }
}
