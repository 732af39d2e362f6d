//! Replies of the Responses API. An item may show up as deltas, as a finished item and in the final
//! response, or in only some of these; it is taken once.

use serde::Deserialize;
use serde_json::{Value, json};
use sika_core::{Finish, Usage};

use crate::fault::Fault;
use crate::json::{Loose, count, items, text};
use crate::sink::Sink;
use crate::wire::{Decoder, finish};

const MAX_ITEMS: usize = 2048;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    r#type: Loose<'a>,
    item_id: Loose<'a>,
    output_index: Option<u64>,
    summary_index: Option<u64>,
    delta: Loose<'a>,
    item: Value,
    response: Value,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Message,
    Reasoning,
    Call,
}

struct Item {
    kind: Kind,
    id: String,
    index: Option<u64>,
    slot: usize,
    call: Option<usize>,
    /// Whether some of its content has gone to the sink.
    streamed: bool,
    done: bool,
}

#[derive(Default)]
pub struct Reader {
    items: Vec<Item>,
    /// The item and summary part that the last reasoning belonged to.
    paragraph: Option<(usize, Option<u64>)>,
    /// The item that the last text belonged to. Commentary and the answer are two.
    message: Option<usize>,
}

impl Decoder for Reader {
    fn event(&mut self, json: &str, sink: &mut Sink) -> Result<bool, Fault> {
        let event: Event = serde_json::from_str(json)?;
        let kind = match event.r#type.text().trim_start_matches("response.") {
            "output_text.delta" | "refusal.delta" => Kind::Message,
            "reasoning_summary_text.delta" | "reasoning_text.delta" | "reasoning.delta" => Kind::Reasoning,
            "function_call_arguments.delta" => Kind::Call,
            "output_item.added" => return self.item(&event.item, event.output_index, false, sink).map(|()| false),
            "output_item.done" => return self.item(&event.item, event.output_index, true, sink).map(|()| false),
            "completed" | "done" | "incomplete" | "failed" => return self.end(&event.response, sink),
            "error" => return Err(Fault::reported(json)),
            "" => {
                let whole: Value = serde_json::from_str(json)?;
                return if whole["output"].is_array() { self.end(&whole, sink) } else { Err(Fault::reported(json)) };
            }
            _ => return Ok(false),
        };
        let at = self.find(kind, event.item_id.text(), event.output_index, sink)?;
        self.write(at, event.summary_index, event.delta.text(), sink)?;
        Ok(false)
    }
}

impl Reader {
    /// Where an item is in `items`, which gains it if it is new. Gateways change ids midway and
    /// leave out indexes, so either may identify it.
    fn find(&mut self, kind: Kind, id: &str, index: Option<u64>, sink: &Sink) -> Result<usize, Fault> {
        let last = |is: &dyn Fn(&Item) -> bool| self.items.iter().rposition(|item| item.kind == kind && is(item));
        let known = last(&|item| !id.is_empty() && item.id == id)
            .or_else(|| last(&|item| index.is_some() && item.index == index && !item.done))
            .or_else(|| {
                last(&|item| (id.is_empty() || item.id.is_empty()) && item.index.and(index).is_none() && !item.done)
            });
        if known.is_none() {
            if self.items.len() == MAX_ITEMS {
                return Err(Fault::TooLarge);
            }
            let (id, slot) = (id.to_owned(), sink.slot());
            self.items.push(Item { kind, id, index, slot, call: None, streamed: false, done: false });
        }
        Ok(known.unwrap_or(self.items.len() - 1))
    }

    fn write(&mut self, at: usize, part: Option<u64>, text: &str, sink: &mut Sink) -> Result<(), Fault> {
        if text.is_empty() {
            return Ok(());
        }
        match self.items[at].kind {
            Kind::Message => {
                if self.message.replace(at).is_some_and(|last| last != at) {
                    sink.text("\n\n");
                }
                sink.text(text);
            }
            Kind::Reasoning => {
                if self.paragraph.replace((at, part)).is_some_and(|last| last != (at, part)) {
                    sink.reasoning("\n\n");
                }
                sink.reasoning(text);
            }
            Kind::Call => {
                let call = self.call(at, "", sink)?;
                sink.arguments(call, text);
            }
        }
        self.items[at].streamed = true;
        Ok(())
    }

    fn call(&mut self, at: usize, id: &str, sink: &mut Sink) -> Result<usize, Fault> {
        let call = self.items[at].call.map_or_else(|| sink.open_call(id, ""), Ok)?;
        Ok(*self.items[at].call.insert(call))
    }

    fn item(&mut self, item: &Value, index: Option<u64>, done: bool, sink: &mut Sink) -> Result<(), Fault> {
        let Some(kind) = kind_of(item) else { return Ok(()) };
        let id = item["id"].as_str().unwrap_or(text(&item["call_id"]));
        let at = self.find(kind, id, index, sink)?;
        self.take(at, item, done, sink)
    }

    fn take(&mut self, at: usize, item: &Value, done: bool, sink: &mut Sink) -> Result<(), Fault> {
        let Item { kind, streamed, slot, done: false, .. } = self.items[at] else { return Ok(()) };
        self.items[at].done = done;
        if kind == Kind::Call {
            let call = self.call(at, text(&item["call_id"]), sink)?;
            sink.name(call, text(&item["name"]));
            if done {
                let rest = sink.read_arguments(call, |so_far| text(&item["arguments"]).strip_prefix(so_far));
                sink.arguments(call, rest.unwrap_or_default());
                sink.mark_call(call, json!({"id": item["id"]}));
            }
        }
        for (part, content) in (0..).zip(items(&item["summary"]).chain(items(&item["content"]))) {
            if done && !streamed {
                self.write(at, Some(part), content["text"].as_str().unwrap_or(text(&content["refusal"])), sink)?;
            }
        }
        match kind {
            Kind::Message if done => sink.keep.text = json!({"id": item["id"], "phase": item["phase"]}),
            Kind::Reasoning if done => keep_reasoning(item.clone(), slot, sink),
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, response: &Value, sink: &mut Sink) -> Result<bool, Fault> {
        if response["error"].is_object() || response["status"] == "failed" || response["status"] == "cancelled" {
            return Err(Fault::reported(json!({"error": response["error"], "message": "the response failed"})));
        }
        // The n-th item of a kind here is the n-th that was streamed, whatever its id has become.
        for kind in [Kind::Reasoning, Kind::Message, Kind::Call] {
            let mut seen =
                (0..self.items.len()).filter(|at| self.items[*at].kind == kind).collect::<Vec<_>>().into_iter();
            for item in items(&response["output"]).filter(|item| kind_of(item) == Some(kind)) {
                match seen.next() {
                    Some(at) => self.take(at, item, true, sink)?,
                    None => self.item(item, None, true, sink)?,
                }
            }
        }
        let cut = finish(text(&response["incomplete_details"]["reason"]))?.filter(|finish| *finish != Finish::Complete);
        sink.finish = cut.or(Some(if response["status"] == "incomplete" { Finish::Length } else { Finish::Complete }));
        let usage = &response["usage"];
        sink.usage = Usage {
            input: count(usage, &["/input_tokens"]),
            output: count(usage, &["/output_tokens"]),
            cache_read: count(usage, &["/input_tokens_details/cached_tokens"]),
            cache_write: count(usage, &["/input_tokens_details/cache_write_tokens"]),
            reasoning: count(usage, &["/output_tokens_details/reasoning_tokens"]),
            cost: 0.0,
        };
        Ok(true)
    }
}

fn kind_of(item: &Value) -> Option<Kind> {
    match text(&item["type"]) {
        "message" => Some(Kind::Message),
        "reasoning" => Some(Kind::Reasoning),
        "function_call" => Some(Kind::Call),
        _ => None,
    }
}

/// An item that holds the reasoning neither encrypted nor in full is only an id, which a server that
/// stores nothing would refuse.
fn keep_reasoning(mut item: Value, slot: usize, sink: &mut Sink) {
    if text(&item["encrypted_content"]).is_empty() && items(&item["content"]).next().is_none() {
        return;
    }
    let Some(fields) = item.as_object_mut() else { return };
    fields.retain(|key, value| key != "status" && !value.is_null());
    fields.entry("summary").or_insert(json!([]));
    for part in fields.values_mut().filter_map(Value::as_array_mut).flatten() {
        if let Some(span) = part["text"].as_str().and_then(|text| sink.find_reasoning(text)) {
            part["text"] = span;
        }
    }
    sink.keep_block(slot, item);
}
