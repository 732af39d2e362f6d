//! Where every decoder puts what it reads. It undoes tool aliases, splits off inline reasoning and
//! gathers the ending, so that the decoders know only their wire format.

use serde_json::Value;
use sika_core::{Draft, Ending, Finish, Replay, Usage};

use crate::family::Maker;
use crate::fault::Fault;
use crate::json::is_object;
use crate::names::{is_portable_id, tool_alias};
use crate::replay::{Keep, span};
use crate::think::{Channel, Splitter};
use crate::vendor::Api;
use crate::wire::Ask;

const MAX_CALLS: usize = 512;

pub struct Sink<'a> {
    ask: &'a Ask<'a>,
    draft: &'a Draft<'a>,
    splitter: Splitter,
    /// Each call's name so far, and whether the draft has it.
    names: Vec<(String, bool)>,
    /// How many bytes the model has produced. A stream in which this stands still has stalled.
    pub size: usize,
    /// Set once the provider says why the reply ended.
    pub finish: Option<Finish>,
    pub usage: Usage,
    pub keep: Keep,
    /// The first half of a character that the last event cut in two.
    pub half_character: Option<String>,
}

impl<'a> Sink<'a> {
    pub fn new(ask: &'a Ask<'a>, draft: &'a Draft<'a>) -> Self {
        let (names, usage, keep) = Default::default();
        let splitter = Splitter::new(ask.may_think_untagged());
        Self { ask, draft, splitter, names, size: 0, finish: None, usage, keep, half_character: None }
    }

    pub fn text(&mut self, text: &str) {
        self.size += text.len();
        self.splitter.push(text, &mut emitter(self.draft));
    }

    /// Takes reasoning that came in a field of its own.
    pub fn reasoning(&mut self, mut text: &str) {
        if text.is_empty() {
            return;
        }
        if self.ask.config.vendor.repeats_reasoning {
            text = self.draft.read(|reply| text.strip_prefix(&reply.reasoning)).unwrap_or(text);
        }
        self.splitter.saw_reasoning(&mut emitter(self.draft));
        self.size += text.len();
        self.draft.push_reasoning(text);
    }

    /// Adds to the opaque text that goes back with the reply.
    pub fn extend_signature(&mut self, piece: &str) {
        self.size += piece.len();
        match &mut self.keep.text {
            Value::String(signature) => signature.push_str(piece),
            unset if !piece.is_empty() => *unset = piece.into(),
            _ => {}
        }
    }

    pub fn reasoning_len(&self) -> usize {
        self.draft.read(|reply| reply.reasoning.len())
    }

    /// Stands, in a kept block, for the reasoning from `start` to here.
    pub fn reasoning_since(&self, start: usize) -> Value {
        span(start..self.reasoning_len())
    }

    /// Stands, in a kept block, for a text that is part of the reasoning.
    pub fn find_reasoning(&self, text: &str) -> Option<Value> {
        self.draft.read(|reply| reply.reasoning.rfind(text)).map(|start| span(start..start + text.len()))
    }

    /// The slot of a block that starts at this point of the reply.
    pub fn slot(&self) -> usize {
        self.draft.read(|reply| match reply.calls.len() {
            0 => usize::from(!reply.text.is_empty()),
            calls => calls + 1,
        })
    }

    pub fn keep_block(&mut self, slot: usize, block: Value) {
        self.size += block.to_string().len();
        self.keep.blocks.push((slot, block));
    }

    /// Keeps those of `marks` that are set, to be sent back with the call.
    pub fn mark_call(&mut self, call: usize, mut marks: Value) {
        let id = self.draft.read(|reply| Some(reply.calls.get(call)?.id.clone()));
        if let (Some(id), Some(fields)) = (id, marks.as_object_mut()) {
            fields.retain(|_, value| !value.is_null() && value != "");
            self.keep.calls.extend((!fields.is_empty()).then_some((id, marks)));
        }
    }

    pub fn is_from_claude(&self) -> bool {
        self.ask.family.maker == Maker::Anthropic
    }

    pub fn open_call(&mut self, id: &str, name: &str) -> Result<usize, Fault> {
        if self.names.len() == MAX_CALLS {
            return Err(Fault::TooLarge);
        }
        self.size += 1 + id.len() + name.len();
        self.names.push((name.to_owned(), false));
        Ok(self.draft.open_call(Some(id), ""))
    }

    /// Opens a call whose arguments are JSON already, unless they are empty and may yet follow.
    pub fn whole_call(&mut self, id: &str, name: &str, arguments: &Value) -> Result<usize, Fault> {
        let call = self.open_call(id, name)?;
        match arguments {
            Value::String(text) => self.arguments(call, text),
            Value::Object(fields) if fields.is_empty() => {}
            Value::Null => {}
            value => self.arguments(call, &value.to_string()),
        }
        Ok(call)
    }

    pub fn name_of(&self, call: usize) -> &str {
        &self.names[call].0
    }

    /// Takes a name that comes in pieces, or is repeated in every chunk.
    pub fn name(&mut self, call: usize, fragment: &str) {
        if let (name, false) = &mut self.names[call] {
            let new = fragment.strip_prefix(name.as_str()).unwrap_or(fragment);
            self.size += new.len();
            name.push_str(new);
        }
    }

    pub fn arguments(&mut self, call: usize, fragment: &str) {
        if !fragment.is_empty() {
            self.announce(call);
            self.size += fragment.len();
            self.draft.push_arguments(call, fragment);
        }
    }

    pub fn read_arguments<T>(&self, call: usize, look: impl FnOnce(&str) -> T) -> T {
        self.draft.read(|reply| look(reply.calls.get(call).map_or("", |call| &call.arguments)))
    }

    /// Takes an end marker for the finish reason that never came. A gateway may send one after its
    /// own source broke off, which half a call gives away.
    pub fn finish_unless_cut(&mut self) {
        let whole = |call| self.read_arguments(call, |text| text.is_empty() || is_object(text));
        if self.finish.is_none() && (0..self.names.len()).all(whole) {
            self.finish = Some(Finish::Complete);
        }
    }

    /// Gives the draft the tool's real name. Until now the alias may have been incomplete.
    fn announce(&mut self, call: usize) {
        let (alias, announced) = &mut self.names[call];
        if !*announced && !alias.is_empty() {
            let mut tools = self.ask.request.tools.iter().map(|tool| tool.name.as_str());
            self.draft.push_name(call, tools.find(|name| tool_alias(name) == alias.trim()).unwrap_or(alias));
            *announced = true;
        }
    }

    pub fn end(mut self) -> Result<Ending, Fault> {
        let finish = self.finish.ok_or(Fault::Cut(None))?;
        self.splitter.flush(&mut emitter(self.draft));
        (0..self.names.len()).for_each(|call| self.announce(call));
        // Ids of the provider's own making go back only to it, so the reply must say whose it is.
        let own_ids = self.ask.config.api == Api::Chat
            && self
                .draft
                .read(|reply| reply.calls.iter().any(|call| call.provider_id.is_some() || !is_portable_id(&call.id)));
        let data = serde_json::to_value(&self.keep).ok().filter(|_| own_ids || !self.keep.is_empty());
        let replay = data.map(|data| {
            let mut origin = self.ask.origin.clone();
            self.ask.request.messages.iter().for_each(|message| origin.pass(message, self.ask.request));
            Replay { origin: origin.name().into_owned(), data }
        });
        Ok(Ending { finish, usage: self.usage, replay })
    }
}

fn emitter(draft: &Draft) -> impl FnMut(Channel, &str) {
    |channel, text| match channel {
        Channel::Reasoning => draft.push_reasoning(text),
        Channel::Text => draft.push_text(text),
    }
}
