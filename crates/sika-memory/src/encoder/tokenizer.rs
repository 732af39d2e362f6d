//! SentencePiece's unigram tokenizer, as XLM-RoBERTa sets it up: each word is split into the pieces
//! that are likeliest together.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

const OPENING: usize = 0;
const CLOSING: usize = 2;
const UNKNOWN: usize = 3;
/// Below the log-likelihood of any piece.
const UNKNOWN_SCORE: f32 = -30.0;
const LONGEST_PIECE: usize = 16;
const WORD_START: char = '▁';

pub struct Tokenizer {
    pieces: HashMap<Box<str>, (u32, f32)>,
}

#[derive(Deserialize)]
struct File {
    model: Unigram,
}

#[derive(Deserialize)]
struct Unigram {
    vocab: Vec<(Box<str>, f32)>,
}

impl Tokenizer {
    pub fn load(path: &Path) -> io::Result<Self> {
        let File { model } = serde_json::from_slice(&std::fs::read(path)?)?;
        let pieces = model.vocab.into_iter().zip(0..).skip(UNKNOWN + 1);
        Ok(Self { pieces: pieces.map(|((piece, score), token)| (piece, (token, score))).collect() })
    }

    pub fn encode(&self, text: &str, max_tokens: usize) -> Vec<usize> {
        let is_space = |character: char| {
            character.is_whitespace()
                || matches!(character, '\u{200B}'..='\u{200F}' | '\u{FEFF}' | '\u{FFFD}' | WORD_START)
        };
        let kept = text.nfkc().filter(|character| is_space(*character) || !character.is_control());
        let text: String = kept.take(max_tokens * LONGEST_PIECE).collect();
        let words = text.split(is_space).filter(|word| !word.is_empty());
        let tokens = words.flat_map(|word| self.split(&format!("{WORD_START}{word}")));
        [OPENING].into_iter().chain(tokens.take(max_tokens - 2)).chain([CLOSING]).collect()
    }

    fn split(&self, word: &str) -> Vec<usize> {
        let edges: Vec<usize> = word.char_indices().map(|(at, _)| at).chain([word.len()]).collect();
        // For each edge: the score of the best way there, where its last piece starts, and that piece.
        let mut best = vec![(0.0, 0, UNKNOWN)];
        for end in 1..edges.len() {
            let known = (end.saturating_sub(LONGEST_PIECE)..end).filter_map(|start| {
                let (token, score) = self.pieces.get(&word[edges[start]..edges[end]])?;
                Some((best[start].0 + score, start, *token as usize))
            });
            let unknown = (best[end - 1].0 + UNKNOWN_SCORE, end - 1, UNKNOWN);
            best.push(known.fold(unknown, |best, other| if other.0 > best.0 { other } else { best }));
        }
        let (mut tokens, mut end) = (Vec::new(), edges.len() - 1);
        while end > 0 {
            tokens.push(best[end].2);
            end = best[end].1;
        }
        tokens.dedup_by(|a, b| (*a, *b) == (UNKNOWN, UNKNOWN));
        tokens.reverse();
        tokens
    }
}
