//! What a provider wants back with its reply: signed reasoning blocks and signatures on calls.
//!
//! This is a stored format: `{"field", "text", "blocks": [[slot, block]], "calls": {id: marks}}`. A block's
//! slot is 0 before the reply's text, and otherwise one more than the number of calls before it.
//! Where a block would repeat the reply's reasoning, it holds `{"$span": [start, end]}`.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};
use sika_core::{Image, Message, ModelRequest, Part, Reply};

use crate::names::Digest;

const SPAN: &str = "$span";

pub fn span(range: Range<usize>) -> Value {
    json!({SPAN: [range.start, range.end]})
}

/// Where a reply's signatures are valid: with one model at one provider and, for some models, only
/// after the very prompt that the reply followed. Those refuse a signature that outlived a compaction.
#[derive(Clone)]
pub struct Origin {
    model: String,
    prompt: Option<Digest>,
}

impl Origin {
    pub fn new(model: String, request: &ModelRequest, bound: bool) -> Self {
        let with_tools = |digest: Digest| {
            request.tools.iter().fold(digest, |digest, tool| {
                digest.add(&tool.name).add(&tool.description).add(tool.parameters.to_string())
            })
        };
        Self { model, prompt: bound.then(|| with_tools(Digest::new().add(&*request.system))) }
    }

    /// Moves past a message. Messages are only ever shortened, so an id and a size stand for one.
    pub fn pass(&mut self, message: &Message, request: &ModelRequest) {
        let Some(prompt) = &mut self.prompt else { return };
        let shown = |image: &Image| {
            usize::from(matches!(image, Image::Stored { blob, .. } if request.images.contains_key(blob)))
        };
        let part = |part: &Part| match part {
            Part::Text(text) => text.len(),
            Part::Image(image) => shown(image),
        };
        let (id, size): (_, usize) = match message {
            Message::User(user) => (&user.id, user.parts.iter().map(part).sum()),
            Message::Note(note) => (&note.text, 0),
            Message::Reply(reply) => {
                (&reply.id, reply.calls.iter().map(|call| call.arguments.len()).sum::<usize>() + reply.text.len())
            }
            Message::ToolResult(result) => {
                (&result.call_id, result.images.iter().map(shown).sum::<usize>() + result.text.len())
            }
        };
        *prompt = prompt.add(id).add((size as u64).to_le_bytes());
    }

    pub fn name(&self) -> Cow<'_, str> {
        self.prompt.map_or(Cow::Borrowed(&self.model), |prompt| format!("{} {}", self.model, prompt.text()).into())
    }
}

/// Gathered while a reply streams.
#[derive(Default, Serialize)]
pub struct Keep {
    /// The field in which the reasoning came.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<&'static str>,
    /// What came with the text: a signature, or an id.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub text: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<(usize, Value)>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub calls: Map<String, Value>,
}

impl Keep {
    pub fn is_empty(&self) -> bool {
        self.field.is_none() && self.text.is_null() && self.blocks.is_empty() && self.calls.is_empty()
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

    pub fn of(reply: &'a Reply, origin: &Origin) -> Self {
        let own = reply.replay.as_ref().filter(|replay| replay.origin == origin.name());
        own.map_or(Self::NOTHING, |replay| Self { data: &replay.data, reasoning: &reply.reasoning })
    }

    pub fn is_own(self) -> bool {
        !self.data.is_null()
    }

    pub fn field(self) -> Option<&'a str> {
        self.data["field"].as_str()
    }

    pub fn text(self) -> &'a Value {
        &self.data["text"]
    }

    pub fn call(self, id: &str) -> &'a Value {
        &self.data["calls"][id]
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
