//! From words to lines. Distances are measured in font sizes.

use unicode_bidi::ParagraphBidiInfo;

use super::drawing::{WORD_GAP, Word};
use super::{Block, is_unspaced};

/// A wider gap than this is no mere space, and may part two cells.
const PHRASE_GAP: f64 = 0.95;
/// The widest line that may be a cell of a column that was drawn on its own.
const MAX_CELL_WIDTH: f64 = 14.0;

pub struct Line {
    /// From left to right. Never empty.
    pub phrases: Vec<Phrase>,
    pub baseline: f64,
    /// That of its longest word.
    pub size: f64,
    pub slanted: bool,
}

pub struct Phrase {
    pub text: String,
    pub left: f64,
    pub right: f64,
}

impl Line {
    pub fn left(&self) -> f64 {
        self.phrases[0].left
    }

    pub fn right(&self) -> f64 {
        self.phrases[self.phrases.len() - 1].right
    }

    pub fn text(&self) -> String {
        self.phrases.iter().map(|phrase| phrase.text.as_str()).collect::<Vec<_>>().join(" ")
    }

    pub fn is_level_with(&self, other: &Self) -> bool {
        (self.baseline - other.baseline).abs() < 0.4 * self.size.min(other.size)
    }
}

/// Words that were drawn one after the other at the same height form a line.
pub fn lines(mut words: Vec<Word>) -> Vec<Line> {
    let level =
        |a: &Word, b: &Word| (a.baseline - b.baseline).abs() < 0.55 * a.size.max(b.size).min(2.0 * a.size.min(b.size));
    words.chunk_by_mut(level).map(line).collect()
}

fn line(words: &mut [Word]) -> Line {
    words.sort_by(|a, b| a.left.total_cmp(&b.left));
    let (baseline, size) =
        words.iter().max_by_key(|word| word.text.len()).map_or((0.0, 0.0), |it| (it.baseline, it.size));
    let phrases = words.chunk_by(|a, b| b.left - a.right < PHRASE_GAP * a.size.max(b.size)).map(|words| {
        let mut text = words[0].text.clone();
        words.windows(2).for_each(|pair| text.extend([joint(&pair[0], &pair[1]), &pair[1].text]));
        Phrase { text: in_reading_order(text), left: words[0].left, right: words[words.len() - 1].right }
    });
    Line { phrases: phrases.collect(), baseline, size, slanted: false }
}

fn joint(before: &Word, after: &Word) -> &'static str {
    let gap = (after.left - before.right) / before.size;
    let is_raised = after.size < 0.9 * before.size && before.baseline - after.baseline > 0.2 * before.size;
    if is_raised && gap < 0.3 {
        // Or 10² would read 102.
        "^"
    } else if before.text.ends_with(is_unspaced) && after.text.starts_with(is_unspaced) && !before.spaced {
        // Justified text stands apart character by character.
        if gap > 0.4 && before.text.chars().count() > 1 && after.text.chars().count() > 1 { " " } else { "" }
    } else if before.spaced || !(-1.0..WORD_GAP).contains(&gap) {
        " "
    } else {
        ""
    }
}

/// Hebrew and Arabic were gathered from left to right.
fn in_reading_order(text: String) -> String {
    if !text.contains(|c| matches!(c, '\u{0590}'..='\u{08FF}')) {
        return text;
    }
    ParagraphBidiInfo::new(&text, None).reorder_line(0..text.len()).into()
}

/// Forms and some tables are drawn column by column. A run of short lines that starts again higher
/// up, level with earlier lines, is joined to those.
pub fn rejoin_columns(blocks: Vec<Block>) -> Vec<Block> {
    let mut runs: Vec<Vec<Block>> = Vec::new();
    for block in blocks {
        match (runs.last_mut(), &block) {
            (Some(run), Block::Line(line)) if matches!(run.last(), Some(Block::Line(above)) if above.baseline < line.baseline) => {
                run.push(block)
            }
            _ => runs.push(vec![block]),
        }
    }
    let mut joined: Vec<Block> = Vec::new();
    for run in runs {
        let partners: Vec<_> = run.iter().map(|block| partner(&joined, block)).collect();
        let is_column = partners.iter().flatten().count() * 3 >= run.len() * 2;
        for (block, partner) in run.into_iter().zip(partners) {
            match (block, partner.filter(|_| is_column).map(|index| &mut joined[index])) {
                (Block::Line(line), Some(Block::Line(earlier))) => {
                    earlier.phrases.extend(line.phrases);
                    earlier.phrases.sort_by(|a, b| a.left.total_cmp(&b.left));
                }
                (block, _) => joined.push(block),
            }
        }
    }
    joined
}

fn partner(earlier: &[Block], block: &Block) -> Option<usize> {
    const LOOK_BACK: usize = 300;
    let is_short = |line: &Line| line.phrases.iter().all(|it| it.right - it.left < MAX_CELL_WIDTH * line.size);
    let Block::Line(line) = block else { return None };
    let fits = |other: &Line| {
        let clear = |a: &Phrase| other.phrases.iter().all(|b| a.left >= b.right - 1.0 || a.right <= b.left + 1.0);
        line.is_level_with(other) && line.phrases.iter().all(clear)
    };
    let mut candidates = earlier.iter().enumerate().rev().take(if is_short(line) { LOOK_BACK } else { 0 });
    candidates.find(|(_, other)| matches!(other, Block::Line(other) if fits(other))).map(|(index, _)| index)
}
