//! Where every decoder puts what it reads. It undoes tool aliases, splits off inline reasoning and
//! gathers the ending, so that the decoders know only their wire format.

use serde_json::Value;
use sika_core::{Draft, Ending, Finish, Replay, Usage};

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
}

impl<'a> Sink<'a> {
    pub fn new(ask: &'a Ask<'a>, draft: &'a Draft<'a>) -> Self {
        let (splitter, names, usage, keep) = Default::default();
        Self { ask, draft, splitter, names, size: 0, finish: None, usage, keep }
    }

    pub fn text(&mut self, text: &str) {
        self.size += text.len();
        self.splitter.push(text, &mut emitter(self.draft));
    }

    pub fn reasoning(&mut self, text: &str) {
        self.size += text.len();
        self.draft.push_reasoning(text);
    }

    pub fn reasoning_len(&self) -> usize {
        self.draft.read(|reply| reply.reasoning.len())
    }

    /// Stands, in a kept block, for the reasoning from `start` to here.
    pub fn reasoning_since(&self, start: usize) -> Value {
        span(start..self.reasoning_len())
    }

    /// Keeps a block for replay, at this point of the reply.
    pub fn keep_block(&mut self, block: Value) {
        let slot = self.draft.read(|reply| match reply.calls.len() {
            0 => usize::from(!reply.text.is_empty()),
            calls => calls + 1,
        });
        self.size += block.to_string().len();
        self.keep.blocks.push((slot, block));
    }

    pub fn sign_call(&mut self, call: usize, signature: Value) {
        if let Some(id) = self.draft.read(|reply| Some(reply.calls.get(call)?.id.clone())) {
            self.keep.calls.insert(id, signature);
        }
    }

    pub fn open_call(&mut self, id: &str, name: &str) -> Result<usize, Fault> {
        if self.names.len() == MAX_CALLS {
            return Err(Fault::TooLarge);
        }
        self.size += 1 + id.len() + name.len();
        self.names.push((name.to_owned(), false));
        Ok(self.draft.open_call(Some(id), ""))
    }

    /// A call that arrives in one piece.
    pub fn whole_call(&mut self, id: &str, name: &str, arguments: &str) -> Result<usize, Fault> {
        let call = self.open_call(id, name)?;
        self.arguments(call, arguments);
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

    pub fn has_unfinished_call(&self) -> bool {
        (0..self.names.len()).any(|call| self.read_arguments(call, |text| !text.is_empty() && !is_object(text)))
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
        Ok(Ending {
            finish,
            usage: self.usage,
            replay: data.map(|data| Replay { origin: self.ask.origin.clone(), data }),
        })
    }
}

fn emitter(draft: &Draft) -> impl FnMut(Channel, &str) {
    |channel, text| match channel {
        Channel::Reasoning => draft.push_reasoning(text),
        Channel::Text => draft.push_text(text),
    }
}
