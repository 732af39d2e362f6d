//! A talk between two voices, and its transcript.

mod engines;
mod script;
mod speech;
mod wave;

use futures::{StreamExt, stream};

pub use self::script::Script;
pub use self::speech::{Speech, SpeechConfig};
use self::wave::Sound;
use crate::Error;
use crate::document::unbreakable;

/// Volcengine takes 1,024 bytes at once, the least of the engines.
const MAX_PASSAGE_BYTES: usize = 800;
/// What Volcengine allows an account on trial.
const AT_ONCE: usize = 2;
const MAX_HOURS: usize = 3;

/// Gives the WAV file, and a transcript in Markdown with the time at which each turn starts.
pub async fn record(script: &Script, speech: &Speech) -> Result<(Vec<u8>, String), Error> {
    let (engine, voices) = speech.engine(script.is_chinese)?;
    let client = engine.client().map_err(|error| Error::Speech(error.to_string()))?;
    let mut jobs = Vec::new();
    for (turn, (speaker, words)) in script.turns.iter().enumerate() {
        for passage in passages(words) {
            let (engine, client, voice) = (&engine, &client, &voices[*speaker]);
            jobs.push(async move { engine.speak(client, &passage, voice).await.map(|sound| (turn, sound)) });
        }
    }
    let mut spoken = stream::iter(jobs).buffered(AT_ONCE);
    let mut transcript =
        if script.title.is_empty() { String::new() } else { format!("# {}\n\n", literal(&script.title)) };
    let (mut episode, mut last_turn) = (Sound { rate: 24_000, samples: Vec::new() }, None);
    while let Some(passage) = spoken.next().await {
        let (turn, sound) = passage.map_err(Error::Speech)?;
        if last_turn.is_none() {
            episode.rate = sound.rate;
        }
        if last_turn.replace(turn) != Some(turn) {
            episode.pause(350);
            let ((speaker, words), at) = (&script.turns[turn], episode.seconds());
            let name = literal(&script.speakers[*speaker]);
            transcript += &format!("**{name}** ({}:{:02}) {}\n\n", at / 60, at % 60, literal(words));
        }
        episode.append(&sound);
        if episode.seconds() > MAX_HOURS * 3600 {
            return Err(Error::TooLarge(format!("the podcast is over {MAX_HOURS} hours long")));
        }
    }
    episode.pause(350);
    Ok((episode.to_wav(), transcript))
}

/// Cuts a long turn after a sentence if it can, else between words.
fn passages(mut words: &str) -> Vec<String> {
    let mut passages = Vec::new();
    while words.len() > MAX_PASSAGE_BYTES {
        let head = &words[..words.floor_char_boundary(MAX_PASSAGE_BYTES)];
        let ends = [". ", "? ", "! ", "。", "？", "！"].iter().filter_map(|end| Some(head.rfind(end)? + end.len()));
        let last_word = unbreakable(head).last().filter(|word| word.len() < head.len());
        let (passage, rest) = words.split_at(ends.max().unwrap_or(head.len() - last_word.map_or(0, str::len)));
        passages.push(passage.to_owned());
        words = rest;
    }
    passages.push(words.into());
    passages.retain(|passage| passage.contains(char::is_alphanumeric));
    passages
}

fn literal(words: &str) -> String {
    words.chars().flat_map(|c| "\\`*_[]<$~".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
