//! What a provider wants back with its reply: signed reasoning blocks and signatures on calls.
//!
//! This is a stored format: `{"field": .., "blocks": [[slot, block]], "calls": {id: ..}}`. A block's
//! slot is 0 before the reply's text, and otherwise one more than the number of calls before it.
//! Where a block would repeat the reply's reasoning, it holds `{"$span": [start, end]}`.

use std::ops::Range;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};
use sika_core::Reply;

const SPAN: &str = "$span";

pub fn span(range: Range<usize>) -> Value {
    json!({SPAN: [range.start, range.end]})
}

/// Gathered while a reply streams.
#[derive(Default, Serialize)]
pub struct Keep {
    /// The name under which the reasoning, or a signature on the text, came.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<(usize, Value)>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub calls: Map<String, Value>,
}

impl Keep {
    pub fn is_empty(&self) -> bool {
        self.field.is_none() && self.blocks.is_empty() && self.calls.is_empty()
    }
}

/// Read back from a stored reply. It is empty if another model wrote that.
#[derive(Clone, Copy)]
pub struct Kept<'a> {
    data: &'a Value,
    reasoning: &'a str,
}

impl<'a> Kept<'a> {
    pub const NOTHING: Self = Self { data: &Value::Null, reasoning: "" };

    pub fn of(reply: &'a Reply, origin: &str) -> Self {
        let own = reply.replay.as_ref().filter(|replay| replay.origin == origin);
        own.map_or(Self::NOTHING, |replay| Self { data: &replay.data, reasoning: &reply.reasoning })
    }

    pub fn is_own(self) -> bool {
        !self.data.is_null()
    }

    pub fn field(self) -> Option<&'a str> {
        self.data["field"].as_str()
    }

    pub fn call(self, id: &str) -> Option<&'a Value> {
        self.data["calls"].get(id)
    }

    /// The blocks in the given slots, ready to be written.
    pub fn blocks(self, slots: Range<usize>) -> impl Iterator<Item = Self> {
        let within = move |pair: &&Value| pair[0].as_u64().is_some_and(|slot| slots.contains(&(slot as usize)));
        self.data["blocks"].as_array().into_iter().flatten().filter(within).map(move |pair| self.at(&pair[1]))
    }

    fn at(self, data: &'a Value) -> Self {
        Self { data, ..self }
    }
}

/// Writes a block with its spans filled in.
impl Serialize for Kept<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.data {
            Value::Object(fields) if fields.contains_key(SPAN) => {
                let bound = |index: usize| fields[SPAN][index].as_u64().unwrap_or_default() as usize;
                serializer.serialize_str(self.reasoning.get(bound(0)..bound(1)).unwrap_or_default())
            }
            Value::Object(fields) => serializer.collect_map(fields.iter().map(|(key, value)| (key, self.at(value)))),
            Value::Array(items) => serializer.collect_seq(items.iter().map(|item| self.at(item))),
            scalar => scalar.serialize(serializer),
        }
    }
}
