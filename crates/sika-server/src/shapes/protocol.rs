//! A run as the events of the SDKs' thread-centric protocol.
//!
//! An event's `seq` follows from where it is in the journal, or in the reply being written, so a
//! reader that comes back with `since` gets the rest, however the reply is cut into pieces this time.

use serde_json::{Value, json};
use sika_core::{Entry, Event, Outcome, Reply, Seq, ToolResult};
use sika_harness::{Delta, Update};

use super::values::State;
use super::{checkpoint, events, message};

/// The numbers that lie between two entries'.
const STRIDE: u64 = 1 << 26;
/// Of those, the first are for the entry's own events.
const DRAFT: u64 = 1 << 16;

pub fn entry_before(seq: u64) -> Seq {
    seq / STRIDE
}

pub struct Emitted {
    pub seq: u64,
    pub method: &'static str,
    pub data: Value,
}

pub struct Narrator {
    state: State,
    with_values: bool,
    since: u64,
    seq: u64,
    /// The reply being written: the bytes so far, and its open block.
    written: Option<(u64, Option<Block>)>,
    said: Vec<Emitted>,
}

struct Block {
    index: usize,
    /// `reasoning` or `text`.
    kind: &'static str,
    content: String,
}

impl Narrator {
    /// `state` is the thread's at the run's first entry.
    pub fn new(state: State, with_values: bool, since: u64) -> Self {
        Self { state, with_values, since, seq: 0, written: None, said: Vec::new() }
    }

    pub fn begin(&mut self) -> Vec<Emitted> {
        self.seq = self.state.place.head * STRIDE;
        self.say("lifecycle", json!({"event": "started", "graph_name": super::assistant::LEAD_AGENT}));
        std::mem::take(&mut self.said)
    }

    pub fn tell(&mut self, update: &Update) -> Vec<Emitted> {
        match update {
            Update::Delta(delta) => self.write(delta),
            Update::Discard { reply_id } => {
                self.written = None;
                self.say("messages", json!({"event": "error", "id": reply_id, "message": "the attempt was abandoned"}));
            }
            Update::Entry(entry) => self.record(entry),
            Update::Output(_) | Update::End(_) => {}
        }
        std::mem::take(&mut self.said)
    }

    fn say(&mut self, method: &'static str, data: Value) {
        self.seq += 1;
        if self.seq > self.since {
            self.said.push(Emitted { seq: self.seq, method, data });
        }
    }

    fn write(&mut self, delta: &Delta) {
        let (id, start) = (&delta.reply_id, self.state.place.head * STRIDE + DRAFT);
        let (mut bytes, mut open) = self.written.take().unwrap_or_else(|| {
            self.seq = self.seq.max(start);
            self.say(
                "messages",
                json!({"event": "message-start", "role": "ai", "id": id, "metadata": {"langgraph_node": "model"}}),
            );
            (0, None)
        });
        for (kind, piece) in
            [("reasoning", &delta.reasoning), ("text", &delta.text)].into_iter().filter(|(_, piece)| !piece.is_empty())
        {
            if open.as_ref().is_none_or(|block| block.kind != kind) {
                let index = self.close(id, open.take());
                self.say("messages", json!({"event": "content-block-start", "id": id, "index": index, "content": {"type": kind, kind: ""}}));
                open = Some(Block { index, kind, content: String::new() });
            }
            let Some(block) = &mut open else { continue };
            block.content += piece;
            // Each byte has four numbers, which leaves room for the events between blocks.
            let seen = (self.since.saturating_sub(start) / 4).saturating_sub(bytes + 1) as usize;
            bytes += piece.len() as u64;
            self.seq = self.seq.max(start + 4 * (bytes + 1) - 1);
            let delta = json!({"type": format!("{kind}-delta"), kind: piece.get(seen..).unwrap_or_default()});
            self.say(
                "messages",
                json!({"event": "content-block-delta", "id": id, "index": block.index, "delta": delta}),
            );
        }
        self.written = Some((bytes, open));
    }

    /// Returns the index of the next block.
    fn close(&mut self, id: &str, block: Option<Block>) -> usize {
        let Some(Block { index, kind, content }) = block else { return 0 };
        self.say("messages", json!({"event": "content-block-finish", "id": id, "index": index, "content": {"type": kind, kind: content}}));
        index + 1
    }

    fn record(&mut self, entry: &Entry) {
        let has_changed = self.state.apply(entry);
        self.seq = entry.seq * STRIDE;
        match &entry.event {
            Event::Reply(reply) => self.finish(reply),
            Event::ToolResult(result) => self.say("tools", tool_end(result)),
            Event::Asked(question) => self.say(
                "input.requested",
                json!({"interrupt_id": question.id, "payload": question.value, "value": question.value}),
            ),
            _ => {}
        }
        for (node, values) in events::node_update(entry)
            .iter()
            .flat_map(Value::as_object)
            .flatten()
            .filter(|(_, values)| values.is_object())
        {
            self.say("updates", json!({"node": node, "values": values}));
        }
        if let Some(payload) = events::custom(&entry.event) {
            self.say("custom", json!({"payload": payload}));
        }
        if has_changed {
            self.say("values", if self.with_values { json!(self.state.values) } else { Value::Null });
        }
        let place = &self.state.place;
        if place.is_checkpoint() || matches!(entry.event, Event::RunEnded(_)) {
            let (id, parent) = (checkpoint::id(place.head), place.earlier().last().copied().map(checkpoint::id));
            let (step, source, next) = (place.earlier().len() as i64 - 1, place.source, place.next());
            self.say("checkpoints", json!({"id": id, "parent_id": parent, "step": step, "source": source}));
            next.into_iter().for_each(|node| self.say("tasks", json!({"id": id, "name": node})));
        }
        if let Event::RunEnded(outcome) = &entry.event {
            let event = match outcome {
                Outcome::Completed | Outcome::Capped { .. } => "completed",
                Outcome::Paused => "interrupted",
                Outcome::Cancelled | Outcome::TimedOut | Outcome::Failed { .. } => "failed",
            };
            let error = (event == "failed").then(|| outcome.message().unwrap_or("The run was cancelled."));
            self.say("lifecycle", json!({"event": event, "error": error}));
        }
    }

    fn finish(&mut self, reply: &Reply) {
        let Some((_, open)) = self.written.take() else { return };
        let (id, first) = (&reply.id, self.close(&reply.id, open));
        let arguments = |call: &sika_core::ToolCall| call.parse_arguments().unwrap_or_default();
        for (index, call) in (first..).zip(&reply.calls) {
            let content = json!({"type": "tool_call", "id": call.id, "name": call.name, "args": arguments(call)});
            for event in ["content-block-start", "content-block-finish"] {
                self.say("messages", json!({"event": event, "id": id, "index": index, "content": content}));
            }
        }
        self.say("messages", json!({"event": "message-finish", "id": id, "usage": message::usage(&reply.usage)}));
        for call in &reply.calls {
            self.say("tools", json!({"event": "tool-started", "tool_call_id": call.id, "tool_name": call.name, "input": arguments(call)}));
        }
    }
}

fn tool_end(result: &ToolResult) -> Value {
    let (event, field) = if result.failed { ("tool-error", "message") } else { ("tool-finished", "output") };
    json!({"event": event, "tool_call_id": result.call_id, field: result.text})
}
