//! A reply while the model writes it. It lives in memory only and only grows, so a reader needs
//! nothing but its offsets to see every token once, however late it looks.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use tokio::sync::watch;
use uuid::Uuid;

use crate::{Entry, Finish, Message, Model, ModelError, ModelRequest, Printout, Reply, Seq, ToolCall, new_id};

/// What readers of a run watch.
#[derive(Clone, Debug, Default)]
pub struct Live {
    /// The last entry that is committed.
    pub head: Seq,
    /// The reply being written, which will follow `head`.
    pub draft: Option<Reply>,
    /// Of the calls under way, by their ids.
    pub printouts: BTreeMap<String, Printout>,
    /// The latest entries, which spare a reader who keeps up the journal. Those past `head` are not committed.
    pub recent: VecDeque<Entry>,
}

impl Live {
    pub(crate) fn remember(&mut self, entries: &[Entry]) {
        const MAX_RECENT: usize = 16;
        self.recent.extend(entries.iter().cloned());
        self.recent.drain(..self.recent.len().saturating_sub(MAX_RECENT));
    }
}

/// Where an adapter writes a reply.
pub struct Draft<'a> {
    live: &'a watch::Sender<Live>,
    context: &'a [Message],
}

impl Draft<'_> {
    /// Makes one attempt that no reader sees: for titles, summaries and other side calls.
    pub async fn unseen(model: &dyn Model, request: &ModelRequest) -> Result<Reply, ModelError> {
        Self::watched(model, request, &watch::Sender::default()).await
    }

    pub(crate) async fn watched(
        model: &dyn Model,
        request: &ModelRequest,
        live: &watch::Sender<Live>,
    ) -> Result<Reply, ModelError> {
        let (began, profile) = (Instant::now(), model.profile());
        live.send_if_modified(|live| {
            live.draft = Some(Reply { id: new_id(), model: profile.name.clone(), ..Reply::default() });
            false
        });
        let ending = model.stream(request, &Draft { live, context: &request.messages }).await;
        let ending = ending.inspect_err(|_| live.send_modify(|live| live.draft = None))?;

        let mut reply = live.borrow().draft.clone().unwrap_or_default();
        (reply.finish, reply.usage, reply.replay) = (ending.finish, ending.usage, ending.replay);
        reply.elapsed_ms = began.elapsed().as_millis() as u64;
        if reply.finish == Finish::Filtered {
            reply.calls.clear();
            reply.replay = None;
        }
        Ok(reply)
    }

    /// Records the [`WireRequest::checksum`](crate::WireRequest::checksum) of what was sent.
    pub fn answers(&self, checksum: u32) {
        self.live.send_if_modified(|live| {
            live.draft.iter_mut().for_each(|reply| reply.checksum = Some(checksum));
            false
        });
    }

    pub fn push_text(&self, text: &str) {
        self.edit(text, |reply| Some(&mut reply.text));
    }

    pub fn push_reasoning(&self, text: &str) {
        self.edit(text, |reply| Some(&mut reply.reasoning));
    }

    /// Starts a tool call and returns its index. A missing or reused id is replaced.
    pub fn open_call(&self, provider_id: Option<&str>, name: &str) -> usize {
        let mut index = 0;
        self.live.send_modify(|live| {
            let calls = &mut live.draft.get_or_insert_default().calls;
            let provider_id = provider_id.filter(|id| !id.is_empty());
            let id = match provider_id {
                Some(id) if !self.earlier_calls().chain(calls.iter()).any(|call| call.id == id) => id.to_owned(),
                _ => format!("call_{}", Uuid::new_v4().simple()),
            };
            let provider_id = provider_id.filter(|given| *given != id).map(str::to_owned);
            index = calls.len();
            calls.push(ToolCall { id, name: name.to_owned(), arguments: String::new(), provider_id });
        });
        index
    }

    /// Extends a call's name. Readers learn the name along with the first of its arguments.
    pub fn push_name(&self, call: usize, fragment: &str) {
        self.edit(fragment, |reply| reply.calls.get_mut(call).map(|call| &mut call.name));
    }

    pub fn push_arguments(&self, call: usize, fragment: &str) {
        self.edit(fragment, |reply| reply.calls.get_mut(call).map(|call| &mut call.arguments));
    }

    /// Looks at what has been written so far.
    pub fn read<T>(&self, look: impl FnOnce(&Reply) -> T) -> T {
        look(self.live.borrow().draft.as_ref().unwrap_or(&Reply::default()))
    }

    fn edit(&self, fragment: &str, field: impl FnOnce(&mut Reply) -> Option<&mut String>) {
        if !fragment.is_empty() {
            self.live.send_if_modified(|live| {
                live.draft.as_mut().and_then(field).map(|text| text.push_str(fragment)).is_some()
            });
        }
    }

    fn earlier_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.context.iter().flat_map(|message| match message {
            Message::Reply(reply) => reply.calls.as_slice(),
            _ => &[],
        })
    }
}
