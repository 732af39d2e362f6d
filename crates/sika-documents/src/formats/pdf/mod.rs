//! PDF. `hayro` interprets each page; we rebuild lines, tables and paragraphs from what it draws.
//!
//! Layout is guesswork, so it only ever arranges words: every word drawn on a page is in the
//! Markdown, under that page's mark. `anydoc` reads PDF too, but drops text that confuses its
//! layout, and cannot decode the standard Chinese fonts.

mod aligned;
mod drawing;
mod lines;
mod prose;
mod ruled;

use std::collections::BTreeMap;

use encoding_rs::{UTF_8, WINDOWS_1252};
use hayro_interpret::InterpreterCache;
use hayro_interpret::hayro_syntax::{LoadPdfError, Pdf};

use self::drawing::Drawing;
use self::lines::Line;
use super::{one_line, ranges};
use crate::{Document, Error, Place};

/// With fewer characters than this, the text over a page-sized picture is likely just a stamp.
const STAMP_CHARS: usize = 100;

enum Block {
    Line(Line),
    /// As Markdown.
    Table(String),
}

struct Page {
    blocks: Vec<Block>,
    /// Why some of it could not be read.
    gap: Option<&'static str>,
}

pub fn convert(bytes: &[u8]) -> Result<Document, Error> {
    let pdf = Pdf::new(bytes.to_vec()).map_err(|error| match error {
        LoadPdfError::Decryption(_) => Error::Encrypted,
        LoadPdfError::Invalid => Error::damaged("its pages cannot be found"),
    })?;
    let (cache, mut sizes) = (InterpreterCache::new(), BTreeMap::new());
    let drawings = pdf.pages().iter().map(|page| Drawing::of(page, &cache)).inspect(|drawing| {
        drawing
            .words
            .iter()
            .for_each(|word| *sizes.entry((word.size * 2.0).round() as u32).or_insert(0) += word.text.len());
    });
    let pages: Vec<_> = drawings.map(arrange).collect();
    let body_size = sizes.into_iter().max_by_key(|&(_, count)| count).map_or(0.0, |(size, _)| f64::from(size) / 2.0);
    let is_cut = !bytes.windows(5).rev().take(1 << 16).any(|window| window == b"%%EOF");
    if pages.iter().all(|page| page.blocks.is_empty()) {
        return Err(if is_cut { Error::damaged("its end is missing") } else { Error::NoText });
    }

    let mut markdown = String::new();
    for (page, number) in pages.iter().zip(1..) {
        markdown.extend([&Place::Page(number).mark(), "\n\n"]);
        page.gap.iter().for_each(|gap| markdown.extend(["[", gap, "]\n\n"]));
        prose::write(&page.blocks, body_size, &mut markdown);
    }
    // Titles are in UTF-16 or UTF-8 with a mark, which takes precedence, or else close to Latin-1.
    let title = pdf
        .metadata()
        .title
        .as_deref()
        .map(|title| one_line(&if str::from_utf8(title).is_ok() { UTF_8 } else { WINDOWS_1252 }.decode(title).0));
    Ok(Document { markdown, title, warning: warning(&pages, is_cut) })
}

fn arrange(mut drawing: Drawing) -> Page {
    let chars = || drawing.words.iter().chain(&drawing.slanted).flat_map(|word| word.text.chars());
    let (all, unknown) = (chars().count(), chars().filter(|&c| c == char::REPLACEMENT_CHARACTER).count());
    let gap = match all {
        0 if drawing.has_graphics => Some("This page has no text: it is a scan or a picture."),
        _ if unknown * 4 > all => Some("The fonts of this page do not say which characters they draw."),
        ..STAMP_CHARS if drawing.picture_share > 0.8 && !drawing.has_invisible_text => {
            Some("This page is a scan or a picture. Only the text on top of it was read.")
        }
        _ => None,
    };
    if unknown * 10 > all * 9 {
        return Page { blocks: Vec::new(), gap };
    }
    let slanted = std::mem::take(&mut drawing.slanted);
    let mut blocks = aligned::find_tables(lines::rejoin_columns(ruled::blocks(drawing)));
    blocks.extend(lines::lines(slanted).into_iter().map(|line| Block::Line(Line { slanted: true, ..line })));
    Page { blocks, gap }
}

fn warning(pages: &[Page], is_cut: bool) -> Option<String> {
    let unread: Vec<_> = pages.iter().zip(1..).filter_map(|(page, number)| page.gap.map(|_| number)).collect();
    let (plural, list) = (if unread.len() > 1 { "s" } else { "" }, ranges(&unread, |page| page.to_string()));
    if is_cut {
        Some("The file is cut short, so text may be missing".into())
    } else {
        (!unread.is_empty()).then(|| format!("It takes OCR to read all of page{plural} {list} of {}", pages.len()))
    }
}

/// Scripts that put no space between words, so that a line may break anywhere.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{2E80}'..='\u{30FF}' | '\u{3400}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}' | '\u{FF00}'..='\u{FF9F}' | '\u{20000}'..)
}

/// Adds a line that wrapped, undoing the break.
fn continue_text(text: &mut String, next: &str) {
    let mut end = text.chars().rev();
    match (end.next(), end.next(), next.chars().next()) {
        (Some('-'), Some(before), Some(first)) if before.is_lowercase() && first.is_lowercase() => drop(text.pop()),
        (Some('-'), Some(before), _) if before != ' ' => {}
        (Some(last), _, Some(first)) if !is_unspaced(last) && !is_unspaced(first) => text.push(' '),
        _ => {}
    }
    text.push_str(next);
}
