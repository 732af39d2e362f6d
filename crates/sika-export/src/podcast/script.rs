//! Who says what.

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::document::{Block, Document, plain};

/// About two hours of English.
const MAX_BYTES: usize = 120_000;
const MAX_NAME_CHARS: usize = 24;

#[derive(Serialize, Deserialize)]
pub struct Script {
    pub title: String,
    pub is_chinese: bool,
    pub speakers: Vec<String>,
    /// An index into the speakers, and the words.
    pub turns: Vec<(usize, String)>,
}

impl Script {
    /// The two names that open most lines are the speakers. Any other line goes on with the turn before it.
    pub fn read(document: &Document) -> Result<Self, Error> {
        let paragraphs = document.flat().into_iter().filter_map(|placed| match placed.block {
            Block::Paragraph(text) => Some(plain(text)),
            _ => None,
        });
        let text = paragraphs.collect::<Vec<_>>().join("\n");
        if text.len() > MAX_BYTES {
            return Err(Error::TooLarge(format!("the script is over {} kB", MAX_BYTES / 1000)));
        }
        let speakers = speakers(&text)?;
        let mut turns: Vec<(usize, String)> = Vec::new();
        for line in text.lines() {
            let turn =
                labelled(line).and_then(|(name, words)| Some((speakers.iter().position(|one| one == name)?, words)));
            match (turn, turns.last_mut()) {
                (Some((speaker, words)), _) => turns.push((speaker, words.into())),
                (None, Some((_, words))) => *words = format!("{words} {line}").trim().into(),
                // An introduction, for readers.
                (None, None) => {}
            }
        }
        turns.retain(|(_, words)| words.contains(char::is_alphanumeric));
        if turns.is_empty() {
            return Err(Error::NotAScript("here nobody says anything".into()));
        }
        Ok(Self { title: plain(&document.title), is_chinese: document.is_chinese, speakers, turns })
    }
}

fn labelled(line: &str) -> Option<(&str, &str)> {
    let (name, words) = line.split_once([':', '：'])?;
    let is_name = (1..=MAX_NAME_CHARS).contains(&name.trim().chars().count()) && !name.contains([',', '，', '。']);
    (is_name && !words.starts_with("//")).then(|| (name.trim(), words.trim()))
}

/// In the order in which they first speak.
fn speakers(text: &str) -> Result<Vec<String>, Error> {
    let mut names: Vec<(&str, usize, usize)> = Vec::new();
    for (at, (name, _)) in text.lines().filter_map(labelled).enumerate() {
        match names.iter_mut().find(|known| known.0 == name) {
            Some((_, _, lines)) => *lines += 1,
            None => names.push((name, at, 1)),
        }
    }
    names.sort_by_key(|&(_, _, lines)| std::cmp::Reverse(lines));
    match names[..] {
        [] | [_] => Err(Error::NotAScript("this has fewer than two speakers".into())),
        [(a, ..), (b, ..), (c, _, 2..), ..] => Err(Error::NotAScript(format!("this has {a}, {b} and {c}"))),
        [a, b, ..] if (a.2 + b.2) * 3 < text.lines().count() => Err(Error::NotAScript("this is mostly prose".into())),
        [a, b, ..] => Ok(if a.1 < b.1 { [a.0, b.0] } else { [b.0, a.0] }.map(String::from).into()),
    }
}
