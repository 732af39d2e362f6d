//! Splits reasoning that a model writes inline, as `<think>…</think>`, from its answer. Only a tag
//! that opens the reply counts: anywhere else the model is quoting it.

const TAGS: [(&str, &str); 4] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
];
/// More leading white space than this is an answer.
const MAX_LEAD: usize = 64;

#[derive(Clone, Copy)]
pub enum Channel {
    Reasoning,
    Text,
}

#[derive(Default)]
enum State {
    #[default]
    Start,
    Thinking(&'static str),
    /// Skipping the white space after the closing tag.
    Closed,
    Answering,
}

#[derive(Default)]
pub struct Splitter {
    state: State,
    /// What may still turn out to be part of a tag.
    held: String,
}

impl Splitter {
    pub fn push(&mut self, text: &str, emit: &mut impl FnMut(Channel, &str)) {
        match self.state {
            State::Answering => emit(Channel::Text, text),
            State::Closed if text.trim_start().is_empty() => {}
            State::Closed => self.enter(State::Answering, text.trim_start(), emit),
            State::Start => {
                let all = std::mem::take(&mut self.held) + text;
                let start = all.trim_start();
                let tags = if all.len() - start.len() > MAX_LEAD { &[] } else { TAGS.as_slice() };
                if let Some((open, close)) = tags.iter().find(|(open, _)| start.starts_with(open)) {
                    self.enter(State::Thinking(close), &start[open.len()..], emit);
                } else if tags.iter().any(|(open, _)| open.starts_with(start)) {
                    self.held = all;
                } else {
                    self.enter(State::Answering, &all, emit);
                }
            }
            State::Thinking(close) => {
                let all = std::mem::take(&mut self.held) + text;
                if let Some((reasoning, rest)) = all.split_once(close) {
                    emit(Channel::Reasoning, reasoning);
                    return self.enter(State::Closed, rest, emit);
                }
                let sure = all.rfind('<').filter(|at| close.starts_with(&all[*at..])).unwrap_or(all.len());
                emit(Channel::Reasoning, &all[..sure]);
                self.held = all[sure..].to_owned();
            }
        }
    }

    /// Releases what was held back, at the end of the reply.
    pub fn flush(&mut self, emit: &mut impl FnMut(Channel, &str)) {
        let channel = if matches!(self.state, State::Thinking(_)) { Channel::Reasoning } else { Channel::Text };
        emit(channel, &std::mem::take(&mut self.held));
    }

    fn enter(&mut self, state: State, rest: &str, emit: &mut impl FnMut(Channel, &str)) {
        self.state = state;
        self.push(rest, emit);
    }
}
