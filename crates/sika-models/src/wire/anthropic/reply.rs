//! Replies of the Messages API: content blocks that start, grow and stop.

use serde::Deserialize;
use serde_json::{Value, json};
use sika_core::{Finish, Usage};

use crate::fault::Fault;
use crate::json::{Loose, count, items, text};
use crate::sink::Sink;
use crate::wire::{Decoder, finish};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    r#type: Loose<'a>,
    index: Option<u64>,
    delta: Option<Delta<'a>>,
    content_block: Value,
    message: Value,
    usage: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Delta<'a> {
    text: Loose<'a>,
    thinking: Loose<'a>,
    signature: Loose<'a>,
    partial_json: Loose<'a>,
    stop_reason: Loose<'a>,
}

/// A thinking block that has not stopped.
struct Thought {
    index: Option<u64>,
    slot: usize,
    start: usize,
    signature: String,
}

#[derive(Default)]
pub struct Reader {
    /// The block index of each call. Servers that imitate the API interleave their deltas.
    calls: Vec<Option<u64>>,
    thought: Option<Thought>,
    /// The input tokens that the cache had no part in.
    fresh: u64,
}

impl Decoder for Reader {
    fn event(&mut self, json: &str, sink: &mut Sink) -> Result<bool, Fault> {
        let event: Event = serde_json::from_str(json)?;
        let delta = event.delta.unwrap_or_default();
        match event.r#type.text() {
            "content_block_delta" => {
                sink.text(delta.text.text());
                sink.reasoning(delta.thinking.text());
                if let Some(thought) = &mut self.thought {
                    thought.signature.push_str(delta.signature.text());
                    sink.size += delta.signature.text().len();
                }
                if let Some(call) = self.calls.iter().rposition(|index| *index == event.index) {
                    sink.arguments(call, delta.partial_json.text());
                }
            }
            "content_block_start" => self.start(&event.content_block, event.index, sink)?,
            "content_block_stop" if self.thought.as_ref().is_some_and(|thought| thought.index == event.index) => {
                self.end_thought(sink);
            }
            "message_start" => self.usage(&event.message["usage"], sink),
            "message_delta" => {
                self.end_thought(sink);
                self.usage(&event.usage, sink);
                sink.finish = finish(delta.stop_reason.text())?.or(sink.finish);
            }
            "message_stop" => {
                sink.finish_unless_cut();
                return Ok(true);
            }
            "message" => {
                let message: Value = serde_json::from_str(json)?;
                items(&message["content"]).try_for_each(|block| self.start(block, None, sink))?;
                self.end_thought(sink);
                self.usage(&event.usage, sink);
                sink.finish = finish(text(&message["stop_reason"]))?.or(Some(Finish::Complete));
                return Ok(true);
            }
            "error" | "" => return Err(Fault::reported(json)),
            _ => {}
        }
        Ok(false)
    }
}

impl Reader {
    /// Takes a block's start, which may hold all of it.
    fn start(&mut self, block: &Value, index: Option<u64>, sink: &mut Sink) -> Result<(), Fault> {
        self.end_thought(sink);
        match text(&block["type"]) {
            "text" => sink.text(text(&block["text"])),
            "thinking" => {
                let signature = text(&block["signature"]).to_owned();
                self.thought = Some(Thought { index, slot: sink.slot(), start: sink.reasoning_len(), signature });
                sink.reasoning(text(&block["thinking"]));
            }
            "redacted_thinking" => sink.keep_block(sink.slot(), block.clone()),
            "tool_use" => {
                sink.whole_call(text(&block["id"]), text(&block["name"]), &block["input"])?;
                self.calls.push(index);
            }
            _ => {}
        }
        Ok(())
    }

    fn end_thought(&mut self, sink: &mut Sink) {
        let Some(Thought { slot, start, signature, .. }) = self.thought.take() else { return };
        // Anthropic refuses a block whose signature never came. Its imitators sign nothing.
        if !signature.is_empty() || !sink.is_from_claude() {
            sink.keep_block(
                slot,
                json!({"type": "thinking", "thinking": sink.reasoning_since(start), "signature": signature}),
            );
        }
    }

    /// Each report holds running totals, but only some of them.
    fn usage(&mut self, report: &Value, sink: &mut Sink) {
        let latest = |pointer, before| Some(count(report, &[pointer])).filter(|count| *count > 0).unwrap_or(before);
        self.fresh = latest("/input_tokens", self.fresh);
        let cache_read = latest("/cache_read_input_tokens", sink.usage.cache_read);
        let cache_write = latest("/cache_creation_input_tokens", sink.usage.cache_write);
        sink.usage = Usage {
            input: self.fresh.saturating_add(cache_read).saturating_add(cache_write),
            output: latest("/output_tokens", sink.usage.output),
            cache_read,
            cache_write,
            reasoning: latest("/output_tokens_details/thinking_tokens", sink.usage.reasoning),
            cost: 0.0,
        };
    }
}
