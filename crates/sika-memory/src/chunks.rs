//! Cuts a long text where a reader would.

use sika_core::estimate_tokens;

pub const MAX_PASSAGE_TOKENS: u64 = 300;

/// Where to cut, from the best place to the worst.
const BREAKS: [&[char]; 4] = [&['\n'], &['。', '！', '？', '!', '?'], &['.', ';', '；'], &[' ', '，', '、']];

/// The whole of `text` in order, as trimmed pieces of at most [`MAX_PASSAGE_TOKENS`].
pub fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text.trim();
    std::iter::from_fn(move || {
        let (piece, after) = rest.split_at(end_of_piece(rest));
        rest = after.trim_start();
        Some(piece.trim_end()).filter(|piece| !piece.is_empty())
    })
}

fn end_of_piece(text: &str) -> usize {
    let mut quarters = 0;
    let overflows = |(_, character): &(usize, char)| {
        quarters += if character.is_ascii() { 1 } else { 4 };
        quarters > 4 * MAX_PASSAGE_TOKENS
    };
    let Some((limit, _)) = text.char_indices().find(overflows) else { return text.len() };
    let last = |marks: &&[char]| text[..limit].rmatch_indices(*marks).next().map(|(at, mark)| at + mark.len());
    BREAKS.iter().filter_map(last).find(|end| estimate_tokens(&text[..*end]) > MAX_PASSAGE_TOKENS / 3).unwrap_or(limit)
}
