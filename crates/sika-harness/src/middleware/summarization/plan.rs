//! Decides, without doing anything, what a compaction keeps and what it lets go.

use std::collections::HashSet;
use std::sync::Arc;

use sika_core::{Context, Message, ToolResult};

use crate::middleware::{goal, thread_data, uploads};
use crate::skills;

/// A result smaller than this costs little more than a pointer to its file.
const BULKY_TOKENS: u64 = 120;
/// Notes that hold for the whole thread. The latest on each of these topics stays.
const STANDING: [&str; 4] = [skills::INDEX_TOPIC, thread_data::TOPIC, uploads::TOPIC, goal::TOPIC];
/// Each different note on these stays: a client's own instructions, and loaded skills.
const LASTING: [&str; 2] = ["system", skills::load::TOPIC];

pub struct Plan {
    /// The messages before this place may be summarised. It is never between a call and its result.
    pub cut: usize,
    /// The places before the cut that stay word for word.
    pub keeps: Vec<usize>,
    /// The results to move to files.
    pub bulky: Vec<Arc<ToolResult>>,
    /// Whether a summary would replace more than the last summary.
    pub folds_anything: bool,
    /// The most tokens that all this can free.
    pub freeable: u64,
}

impl Plan {
    /// `room` is what the messages should take in all, and `ceiling` what the model can take. The
    /// agent has yet to see the last turn's results, so only the ceiling can displace that turn.
    pub fn new(messages: &[Message], keep_messages: usize, keep_tokens: u64, room: u64, ceiling: u64) -> Self {
        let sizes: Vec<u64> = messages.iter().map(Message::estimated_tokens).collect();
        let is_turn_start = |place: usize| matches!(messages[place], Message::User(_) | Message::Reply(_));
        let last_turn = (0..messages.len()).rfind(|place| is_turn_start(*place)).unwrap_or(0);

        // The last turn stays unless, even without its results, it would leave no room to work in.
        let size_from = |place: usize| sizes[place..].iter().sum::<u64>();
        let is_unwieldy = matches!(messages.get(last_turn), Some(Message::Reply(_))) && sizes[last_turn] > ceiling / 2;
        let mut cut = if is_unwieldy { messages.len() } else { last_turn };
        let mut kept = size_from(cut);
        for place in (0..cut).rev() {
            kept += sizes[place];
            if kept > keep_tokens || messages.len() - place > keep_messages {
                break;
            }
            if is_turn_start(place) {
                cut = place;
            }
        }

        let mut keeps = [request(messages, room / 4), notes(messages, ceiling / 2)].concat();
        keeps.retain(|place| *place < cut);
        let folded = (0..cut).filter(|place| !keeps.contains(place));
        let folded: Vec<usize> = folded
            .filter(|place| !matches!(&messages[*place], Message::Note(note) if note.topic == Context::SUMMARY))
            .collect();
        let offload_until = if size_from(cut) > ceiling * 3 / 4 { messages.len() } else { cut };
        let bulky: Vec<(usize, &Arc<ToolResult>)> = (0..offload_until)
            .filter_map(|place| match &messages[place] {
                Message::ToolResult(result) if sizes[place] > BULKY_TOKENS => Some((place, result)),
                _ => None,
            })
            .collect();
        let freed = folded.iter().copied().chain(bulky.iter().map(|(place, _)| *place).filter(|place| *place >= cut));
        Self {
            freeable: freed.map(|place| sizes[place]).sum(),
            folds_anything: !folded.is_empty(),
            bulky: bulky.into_iter().map(|(_, result)| result.clone()).collect(),
            cut,
            keeps,
        }
    }
}

/// The places of the request being worked on, and of whatever led up to it as far as `budget` goes.
fn request(messages: &[Message], mut budget: u64) -> Vec<usize> {
    let mut places = Vec::new();
    for (place, message) in messages.iter().enumerate().rev() {
        match message {
            Message::User(_) => {
                let size = message.estimated_tokens();
                places.extend((places.is_empty() || size <= budget).then_some(place));
                budget = budget.saturating_sub(size);
            }
            // What came before has had its answer.
            Message::Reply(reply) if reply.calls.is_empty() && !places.is_empty() => break,
            _ => {}
        }
    }
    places
}

/// The places of the notes that still hold. Some clients send instructions with every message, so
/// lasting notes stay only as far as `budget` goes, the latest first.
fn notes(messages: &[Message], mut budget: u64) -> Vec<usize> {
    let mut seen = HashSet::new();
    let stays = |place: &usize| {
        let Message::Note(note) = &messages[*place] else { return false };
        let (topic, size) = (note.topic.as_str(), messages[*place].estimated_tokens());
        if STANDING.contains(&topic) {
            return seen.insert((topic, ""));
        }
        let stays = LASTING.contains(&topic) && size <= budget && seen.insert((topic, &note.text));
        budget -= if stays { size } else { 0 };
        stays
    };
    (0..messages.len()).rev().filter(stays).collect()
}
