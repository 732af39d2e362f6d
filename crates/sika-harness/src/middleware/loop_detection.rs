//! Stops repetition without progress. A turn is stale if each of its calls was made before, within
//! the window, with the same result. Only an unbroken series of stale turns counts, so long and
//! varied work, or a test that is run again after each edit, is never stopped.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use parking_lot::Mutex;
use sika_core::{CAPTION, Cap, Event, Message, Middleware, Outcome, Reply, Run, Stop, ToolCall, async_trait};

use crate::config::Loops;

/// A call that takes this long is waiting for something.
const WAITING_MS: u64 = 10_000;
/// The same calls with changing results, such as a clock's, get this many times as long.
const LENIENCY: usize = 10;

pub struct LoopDetection {
    limits: Loops,
    /// Kept here because compaction takes turns out of the context. After a restart counting begins anew.
    recent: Mutex<Recent>,
}

#[derive(Default)]
struct Recent {
    last_reply: String,
    turns: VecDeque<Vec<Mark>>,
    stale: usize,
    repeated: usize,
}

#[derive(Clone, Copy, PartialEq)]
struct Mark {
    call: u64,
    /// `None` for a call that waited.
    result: Option<u64>,
}

impl LoopDetection {
    pub fn new(limits: &Loops) -> Self {
        Self { limits: limits.clone(), recent: Mutex::default() }
    }

    /// Takes in the latest turn, and returns how many times in a row the agent has now done the same.
    fn observe(&self, messages: &[Message]) -> Option<usize> {
        let mut recent = self.recent.lock();
        let start = messages.iter().rposition(|message| matches!(message, Message::Reply(_) | Message::User(_)))?;
        let Message::Reply(reply) = &messages[start] else {
            *recent = Recent::default();
            return None;
        };
        if reply.calls.is_empty() || std::mem::replace(&mut recent.last_reply, reply.id.clone()) == reply.id {
            return None;
        }
        let marks = marks(reply, &messages[start + 1..]);
        let all_seen = |same: fn(&Mark, &Mark) -> bool| {
            marks.iter().all(|new| recent.turns.iter().flatten().any(|old| same(old, new)))
        };
        let (stale, repeated) =
            (all_seen(|old, new| old == new && new.result.is_some()), all_seen(|old, new| old.call == new.call));
        recent.stale = if stale { recent.stale + 1 } else { 0 };
        recent.repeated = if repeated { recent.repeated + 1 } else { 0 };
        recent.turns.push_front(marks);
        recent.turns.truncate(self.limits.window_size);
        let slowly = if (recent.repeated + 1).is_multiple_of(LENIENCY) { (recent.repeated + 1) / LENIENCY } else { 0 };
        Some((recent.stale + 1).max(slowly))
    }
}

#[async_trait]
impl Middleware for LoopDetection {
    async fn before_model(&self, run: &Run) -> Result<(), Stop> {
        match run.state(|state| self.observe(state.context().messages())) {
            Some(times) if times >= self.limits.hard_limit => {
                let message =
                    "The agent kept repeating the same calls without progress, so the run was stopped.".into();
                Err(Stop::End(Outcome::Capped { cap: Cap::Loop, message }))
            }
            Some(times) if times == self.limits.warn_threshold.max(2) => {
                let text = "You are repeating the same calls and getting nowhere. Try something different, or answer with \
                            what you have. If you go on repeating, the run will be stopped.";
                Ok(run.append([Event::note("loop", text)]).await?)
            }
            _ => Ok(()),
        }
    }
}

fn marks(reply: &Reply, following: &[Message]) -> Vec<Mark> {
    let results = following.iter().map(|message| match message {
        Message::ToolResult(result) if result.elapsed_ms < WAITING_MS => Some(hash(&result.text)),
        _ => None,
    });
    reply.calls.iter().zip(results).map(|(call, result)| Mark { call: identity(call), result }).collect()
}

/// The same for calls that differ only in caption, spacing or the order of their arguments.
fn identity(call: &ToolCall) -> u64 {
    let Ok(mut arguments) = call.parse_arguments() else { return hash(&(&call.name, &call.arguments)) };
    arguments.remove(CAPTION);
    hash(&(&call.name, arguments))
}

fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
