//! Text as the terms that a search compares.

use std::collections::HashMap;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

const FILLERS: &[&str] = &[
    "a", "an", "and", "are", "as", "at", "be", "by", "can", "do", "for", "from", "i", "in", "into", "is", "it", "its",
    "me", "my", "of", "on", "or", "our", "please", "s", "that", "the", "this", "to", "was", "we", "with", "you",
    "your",
];
const UNSPACED_FILLERS: &str = "的了吗呢吧啊是我你请把个一";

/// Chinese words that people use of tools and jobs, which are mostly described in English.
static GLOSSARY: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let entries = include_str!("glossary.txt").lines().filter_map(|line| line.split_once(':'));
    entries.flat_map(|(english, chinese)| chinese.split_whitespace().map(move |word| (word, english))).collect()
});
const LONGEST_GLOSS: usize = 4;

/// Words are split at case changes too (`listPullRequests`), lowered and stemmed. Scripts written
/// without spaces give each character, each pair, and the English for the words in the glossary.
pub fn terms(text: &str) -> Vec<String> {
    let characters: Vec<char> = text.nfkc().collect();
    let same_kind =
        |a: &char, b: &char| (a.is_alphanumeric(), is_unspaced(*a)) == (b.is_alphanumeric(), is_unspaced(*b));
    let mut terms = Vec::new();
    for run in characters.chunk_by(same_kind).filter(|run| run[0].is_alphanumeric()) {
        if is_unspaced(run[0]) {
            add_unspaced(run, &mut terms);
            continue;
        }
        let parts: Vec<&[char]> = run.chunk_by(|a, b| !(a.is_lowercase() && b.is_uppercase())).collect();
        // `GitHub` must still meet `github`.
        let whole = (parts.len() > 1).then_some(run);
        terms.extend(parts.into_iter().chain(whole).filter_map(|word| stem(&String::from_iter(word))));
    }
    terms
}

fn stem(word: &str) -> Option<String> {
    let word = word.to_lowercase();
    (!FILLERS.contains(&word.as_str())).then(|| Stemmer::create(Algorithm::English).stem(&word).into_owned())
}

fn add_unspaced(run: &[char], terms: &mut Vec<String>) {
    terms.extend(run.iter().filter(|one| !UNSPACED_FILLERS.contains(**one)).map(char::to_string));
    terms.extend(run.windows(2).map(String::from_iter));
    let mut rest = run;
    while !rest.is_empty() {
        let gloss = |length| GLOSSARY.get(String::from_iter(&rest[..length]).as_str()).map(|words| (length, *words));
        let (length, english) = (1..=rest.len().min(LONGEST_GLOSS)).rev().find_map(gloss).unwrap_or((1, ""));
        terms.extend(english.split_whitespace().filter_map(stem));
        rest = &rest[length..];
    }
}

/// Kana and Han.
fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{3040}'..='\u{30FF}' | '\u{3400}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..='\u{323AF}')
}
