//! From lines to headings, list items and paragraphs. Distances are measured in font sizes.

use super::lines::Line;
use super::{Block, continue_text, is_unspaced};

/// The last are what Word draws from its Symbol and Wingdings fonts.
const BULLETS: [char; 12] =
    ['•', '●', '◦', '▪', '■', '◆', '➢', '\u{F0B7}', '\u{F0A7}', '\u{F06C}', '\u{F06E}', '\u{F0D8}'];
const NUMERALS: &str = "一二三四五六七八九十百";
const MAX_HEADING_CHARS: usize = 120;

pub fn write(blocks: &[Block], body_size: f64, out: &mut String) {
    for run in blocks.chunk_by(|a, b| matches!((a, b), (Block::Line(_), Block::Line(_)))) {
        let mut lines = Vec::new();
        for block in run {
            match block {
                Block::Table(table) => out.push_str(table),
                Block::Line(line) => lines.push(line),
            }
        }
        let mut start = 0;
        for end in (1..=lines.len()).filter(|&end| end == lines.len() || !wraps(&lines, end, body_size)) {
            write_paragraph(&lines[start..end], body_size, out);
            start = end;
        }
    }
}

/// Whether the line at `index` only continues the one above it.
fn wraps(lines: &[&Line], index: usize, body_size: f64) -> bool {
    let (above, line) = (lines[index - 1], lines[index]);
    let (size, drop, first) = (above.size, line.baseline - above.baseline, &line.phrases[0].text);
    if (line.size - size).abs() > 0.1 * size || above.phrases.len() > 2 || starts_item(first) {
        return false;
    } else if drop < 0.0 {
        // At the top of the next column.
        return line.left() > above.right() && first.starts_with(char::is_lowercase);
    }
    let near = lines[index.saturating_sub(4)..lines.len().min(index + 3)].iter().copied();
    let column: Vec<_> = near
        .filter(|it| (it.size - size).abs() < 0.1 * size && (it.left() - above.left()).abs() < 3.0 * size)
        .collect();
    let drops = column.windows(2).map(|pair| pair[1].baseline - pair[0].baseline).filter(|&drop| drop > 0.8 * size);
    let is_indented = line.left() > above.left() + 0.8 * size && !starts_item(&above.phrases[0].text);
    let is_long_heading = size > 1.3 * body_size && drop < 1.5 * size;
    drop < 1.3 * drops.fold(2.2 * size, f64::min) && (is_long_heading || !is_indented && is_full(above, first, &column))
}

/// Whether the line left no room for the word that starts `next`, judging by the lines around it.
fn is_full(line: &Line, next: &str, column: &[&Line]) -> bool {
    let margin = column.iter().map(|other| other.right()).fold(line.right(), f64::max);
    let next_word = (next.chars().take_while(char::is_ascii_graphic).count() as f64 * 0.55 + 2.0) * line.size;
    // In a short block such as an address, the longest line only seems full.
    let is_prose = next.starts_with(|c: char| c.is_lowercase() || is_unspaced(c))
        || column.iter().filter(|other| margin - other.right() < 3.0 * line.size).count() > 3;
    margin - line.right() < next_word && line.right() - line.left() > if is_prose { 10.0 } else { 18.0 } * line.size
}

fn write_paragraph(lines: &[&Line], body_size: f64, out: &mut String) {
    let mut text = String::new();
    lines.iter().for_each(|line| continue_text(&mut text, &line.text()));
    if let Some(item) = text.strip_prefix(BULLETS) {
        out.extend(["- ", item.trim_start()]);
    } else if let Some(level) = heading_level(&text, lines[0], body_size) {
        out.extend([&"#".repeat(level), " ", &text]);
    } else {
        // Code comments and the like must not pass for our own marks.
        out.extend([if text.starts_with(['#', '|', '`']) || text.starts_with("<!--") { "\\" } else { "" }, &text]);
    }
    out.push_str("\n\n");
}

fn heading_level(text: &str, line: &Line, body_size: f64) -> Option<usize> {
    let length = text.chars().count();
    let is_sentence = text.ends_with(['。', '，', '；', '.', ',', ';']);
    if line.slanted || is_sentence || !(2..=MAX_HEADING_CHARS).contains(&length) || !text.contains(char::is_alphabetic)
    {
        return None;
    }
    match line.size / body_size {
        1.6.. => Some(1),
        1.3.. => Some(2),
        1.12.. => Some(3),
        // Numbered sections are often set no larger than the text.
        0.95.. => (length < 30 && starts_chinese_section(text) || length < 70 && starts_section(text)).then_some(3),
        _ => None,
    }
}

/// As in `2 Method` and `2.1 Data`. A list has `2.`, and a table of contents ends in a page number.
fn starts_section(text: &str) -> bool {
    let Some((number, title)) = text.split_once(' ') else { return false };
    number.split('.').all(|part| part.len() < 3 && part.parse::<u8>().is_ok())
        && title.starts_with(|c: char| c.is_uppercase() || is_unspaced(c) && number.contains('.'))
        && !title.contains(|c: char| c.is_ascii_digit() || c == ',')
}

/// As in `第三章` and `二、`.
fn starts_chinese_section(text: &str) -> bool {
    let number = text.strip_prefix('第').unwrap_or(text);
    let rest = number.trim_start_matches(|c| NUMERALS.contains(c));
    rest.len() < number.len()
        && if number == text { rest.starts_with('、') } else { rest.starts_with(['章', '节', '条']) }
}

/// A bullet, or a number such as `1.` or `(a)`.
pub fn is_marker(word: &str) -> bool {
    let label = word.trim_start_matches(['(', '（', '[']).trim_end_matches(['.', ')', '）', ']', '、']);
    let is_count = (1..=2).contains(&label.chars().count()) && label.chars().all(|c| c.is_ascii_digit());
    let is_letter = label.chars().count() == 1 && word.ends_with([')', '）']);
    word.chars().count() == 1 && !word.starts_with(char::is_alphanumeric) && !word.starts_with(['$', '€', '¥', '£'])
        || label.len() < word.len() && (is_count || is_letter)
}

fn starts_item(text: &str) -> bool {
    let first_word = text.split_inclusive([' ', '、', '）']).next().unwrap_or_default().trim_end();
    text.starts_with(BULLETS)
        || starts_chinese_section(text)
        || is_marker(first_word) && first_word.chars().count() > 1
        || first_word == "-"
}
