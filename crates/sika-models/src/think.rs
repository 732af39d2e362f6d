//! Splits reasoning that a model writes inline, as `<think>…</think>`, from its answer. Only a tag
//! that opens the reply counts: anywhere else the model is quoting it. The exception is a model whose
//! prompt ends in the opening tag, so that its reply holds only the closing one.

const TAGS: [(&str, &str); 4] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
];
const CLOSE: &str = TAGS[0].1;
/// More leading white space than this is an answer.
const MAX_LEAD: usize = 64;

#[derive(Clone, Copy)]
pub enum Channel {
    Reasoning,
    Text,
}

enum State {
    Start,
    /// Holding all back until a closing tag shows it to be reasoning, or the end shows it is not.
    Unsure,
    Thinking(&'static str),
    /// Skipping the white space after the closing tag.
    Closed,
    Answering,
}

pub struct Splitter {
    state: State,
    /// What may still turn out to be part of a tag.
    held: String,
    untagged: bool,
    /// Whether reasoning also comes in a field, of which the inline kind is then a copy.
    mirrored: bool,
}

impl Splitter {
    /// `untagged` says that the reply may begin in the middle of a think tag.
    pub fn new(untagged: bool) -> Self {
        Self { state: State::Start, held: String::new(), untagged, mirrored: false }
    }

    /// Notes that the server sends reasoning apart from the text.
    pub fn saw_reasoning(&mut self, emit: &mut impl FnMut(Channel, &str)) {
        (self.untagged, self.mirrored) = (false, true);
        if matches!(self.state, State::Unsure) {
            let held = std::mem::take(&mut self.held);
            self.enter(State::Answering, &held, emit);
        }
    }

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
                } else if let Some(rest) = start.strip_prefix(CLOSE) {
                    self.enter(State::Closed, rest, emit);
                } else if tags.iter().any(|(open, _)| open.starts_with(start) || CLOSE.starts_with(start)) {
                    self.held = all;
                } else {
                    self.enter(if self.untagged { State::Unsure } else { State::Answering }, &all, emit);
                }
            }
            State::Unsure => {
                let from = self.held.floor_char_boundary(self.held.len().saturating_sub(CLOSE.len()));
                self.held.push_str(text);
                let Some(at) = self.held[from..].find(CLOSE).map(|at| from + at) else { return };
                let all = std::mem::take(&mut self.held);
                let before = &all[..at];
                let quoted =
                    before.ends_with('`') || before.contains(TAGS[0].0) || before.matches("```").count() % 2 == 1;
                self.enter(if quoted { State::Answering } else { State::Thinking(CLOSE) }, &all, emit);
            }
            State::Thinking(close) => {
                let all = std::mem::take(&mut self.held) + text;
                if let Some((reasoning, rest)) = all.split_once(close) {
                    self.reason(reasoning, emit);
                    return self.enter(State::Closed, rest, emit);
                }
                let sure = all.rfind('<').filter(|at| close.starts_with(&all[*at..])).unwrap_or(all.len());
                self.reason(&all[..sure], emit);
                self.held = all[sure..].to_owned();
            }
        }
    }

    /// Releases what was held back, at the end of the reply.
    pub fn flush(&mut self, emit: &mut impl FnMut(Channel, &str)) {
        let channel = if matches!(self.state, State::Thinking(_)) { Channel::Reasoning } else { Channel::Text };
        emit(channel, &std::mem::take(&mut self.held));
    }

    fn reason(&self, text: &str, emit: &mut impl FnMut(Channel, &str)) {
        if !self.mirrored {
            emit(Channel::Reasoning, text);
        }
    }

    fn enter(&mut self, state: State, rest: &str, emit: &mut impl FnMut(Channel, &str)) {
        self.state = state;
        self.push(rest, emit);
    }
}
