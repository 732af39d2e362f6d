//! Rewrites the habits of models and editors that CommonMark would misread.

use pulldown_cmark::{Event, Tag};

use super::events;

pub fn tidy(markdown: &str) -> String {
    let text = markdown.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n");
    let text: String = text.chars().filter(|c| !c.is_control() || matches!(c, '\n' | '\t')).collect();
    // Freeing one pair of dollar signs can pair up its neighbours.
    (0..3).fold(bracket_maths(&text), |text, _| prices(&text))
}

/// In `$5-$10` nothing is a formula: a digit follows what would close it.
fn prices(text: &str) -> String {
    let mut edits = Vec::new();
    for (event, range) in events(text).into_offset_iter() {
        if matches!(event, Event::InlineMath(_)) && text[range.end..].starts_with(|c: char| c.is_ascii_digit()) {
            edits.extend([(range.start..range.start, "\\"), (range.end - 1..range.end - 1, "\\")]);
        }
    }
    apply(text, edits)
}

/// `\(…\)` and `\[…\]` become `$…$` and `$$…$$`. The latter must have its lines to itself, unlike an escaped `\[1\]`.
fn bracket_maths(text: &str) -> String {
    let is_literal = |event: &Event| {
        matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)) | Event::InlineMath(_) | Event::DisplayMath(_))
    };
    let literal: Vec<_> = events(text).into_offset_iter().filter(|(event, _)| is_literal(event)).collect();
    let (mut edits, mut open) = (Vec::new(), None);
    for (at, _) in text.match_indices('\\') {
        let within = literal.get(literal.partition_point(|(_, range)| range.end <= at));
        if within.is_some_and(|(_, range)| range.contains(&at)) || text[..at].ends_with('\\') {
            continue;
        }
        let starts_line = || matches!(text[..at].trim_end_matches(' ').chars().next_back(), None | Some('\n'));
        let ends_line = || matches!(text[at + 2..].trim_start_matches(' ').chars().next(), None | Some('\n'));
        match (text.as_bytes().get(at + 1), open) {
            (Some(b'('), _) => open = Some((at, b')')),
            (Some(b'['), _) if starts_line() => open = Some((at, b']')),
            (Some(&found), Some((start, closer))) if found == closer => {
                open = None;
                let inner = &text[start + 2..at];
                if !inner.trim().is_empty() && !inner.contains("\n\n") && (closer == b')' || ends_line()) {
                    let sign = if closer == b')' { "$" } else { "$$" };
                    let (first, last) = (at - inner.trim_start().len(), start + 2 + inner.trim_end().len());
                    edits.extend([(start..first, sign), (last..at + 2, sign)]);
                }
            }
            _ => {}
        }
    }
    apply(text, edits)
}

fn apply(text: &str, edits: Vec<(std::ops::Range<usize>, &str)>) -> String {
    let (mut edited, mut done) = (String::with_capacity(text.len()), 0);
    for (range, new) in edits {
        edited.extend([&text[done..range.start], new]);
        done = range.end;
    }
    edited + &text[done..]
}
