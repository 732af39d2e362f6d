//! Sets text, and breaks it into lines.

use std::ops::Range;

use unicode_linebreak::{BreakOpportunity, linebreaks};

use super::fonts::{Cut, Fonts};
use super::formula;
use super::frame::{Anchor, Frame, Mark, Pen, Target};
use crate::document::{Content, Span, is_cjk};
use crate::table::Align;
use crate::theme::{ACCENT, Colour};

/// These fill only the left half of their square.
const CLOSING_MARKS: &str = "，。、；：）》」』】";

/// The bundled face is small for its size, and Chinese would tower over it.
const SYSTEM_FONT_SCALE: f32 = 0.92;

#[derive(Clone, Copy)]
pub struct Look {
    pub size: f32,
    /// From one baseline to the next, in ems.
    pub leading: f32,
    pub colour: Colour,
    pub bold: bool,
    pub align: Align,
    /// Stretches the lines to one length, which Chinese does without showing.
    pub justified: bool,
}

/// What stands between two places where a line may break.
struct Word {
    frame: Frame,
    /// The blank part of its width, which may hang past the margin.
    slack: f32,
    ends_line: bool,
}

/// Spans as one string, so that the breaking rules see across them.
struct Joined<'a> {
    string: String,
    /// Each with its range, and whether it has Chinese.
    spans: Vec<(Range<usize>, &'a Span, bool)>,
}

impl<'a> Joined<'a> {
    fn new(text: &'a [Span]) -> Self {
        let (mut string, mut spans) = (String::new(), Vec::new());
        for span in text {
            let start = string.len();
            string += match &span.content {
                Content::Words(words) => words,
                Content::Math(_) => "\u{FFFC}",
                // No line starts with one of these.
                Content::Citation(_) => "]",
                Content::Break => "\n",
            };
            let is_chinese =
                string[start..].chars().filter(|&c| is_cjk(c)).count() * 4 > string[start..].chars().count();
            spans.push((start..string.len(), span, is_chinese));
        }
        Self { string, spans }
    }
}

impl Fonts {
    /// At least one line.
    pub fn lines(&mut self, text: &[Span], look: Look, width: f32) -> Vec<Frame> {
        let (mut lines, mut words, mut used) = (Vec::new(), Vec::new(), 0.0);
        for word in self.words(&Joined::new(text), look, width) {
            if used + word.frame.width - word.slack > width + 0.01 && !words.is_empty() {
                lines.push(line(std::mem::take(&mut words), look, width));
                used = 0.0;
            }
            used += word.frame.width;
            let ends_line = word.ends_line;
            words.push(word);
            if ends_line {
                lines.push(line(std::mem::take(&mut words), Look { justified: false, ..look }, width));
                used = 0.0;
            }
        }
        if lines.is_empty() || !words.is_empty() {
            lines.push(line(words, Look { justified: false, ..look }, width));
        }
        lines
    }

    /// One line, however long.
    pub fn label(&mut self, words: &str, look: Look) -> Frame {
        self.letters(words, if look.bold { Cut::Bold } else { Cut::Regular }, look, false)
    }

    fn words(&mut self, joined: &Joined, look: Look, width: f32) -> Vec<Word> {
        let (mut words, mut start) = (Vec::new(), 0);
        for (end, kind) in linebreaks(&joined.string) {
            let word = self.word(joined, start..end, look, width);
            if word.frame.width - word.slack <= width {
                words.push(word);
            } else {
                for (at, c) in joined.string[start..end].char_indices() {
                    words.push(self.word(joined, start + at..start + at + c.len_utf8(), look, width));
                }
            }
            words.last_mut().into_iter().for_each(|word| word.ends_line = kind == BreakOpportunity::Mandatory);
            start = end;
        }
        words
    }

    fn word(&mut self, joined: &Joined, range: Range<usize>, look: Look, width: f32) -> Word {
        let (text, mut frame, mut slack) = (&joined.string[range.clone()], Frame::default(), 0.0);
        let first = joined.spans.partition_point(|(own, ..)| own.end <= range.start);
        for (own, span, is_chinese) in joined.spans[first..].iter().take_while(|(own, ..)| own.start < range.end) {
            let part = &joined.string[own.start.max(range.start)..own.end.min(range.end)];
            let piece = self.piece(span, part, look, *is_chinese, width);
            let ink = part.trim_end_matches(' ');
            slack = if ink == part { 0.0 } else { piece.width - self.piece(span, ink, look, *is_chinese, width).width };
            frame.append(piece);
            if *is_chinese && own.end < range.end && part.ends_with(|c| c == '”' || CLOSING_MARKS.contains(c)) {
                frame.width -= 0.45 * look.size;
            }
        }
        let (last, next) =
            (text.chars().next_back().unwrap_or(' '), joined.string[range.end..].chars().next().unwrap_or(' '));
        let meet = |han: char, latin: char| {
            is_cjk(han) && han.is_alphabetic() && (latin.is_ascii_alphanumeric() || matches!(latin, '$' | '\u{FFFC}'))
        };
        if meet(last, next) || meet(next, last) || (last == '%' && meet(next, '0')) {
            slack = 0.2 * look.size;
            frame.width += slack;
        } else if CLOSING_MARKS.contains(last) {
            slack = 0.45 * look.size;
        }
        Word { frame, slack, ends_line: false }
    }

    fn piece(&mut self, span: &Span, part: &str, look: Look, is_chinese: bool, width: f32) -> Frame {
        let (style, size) = (span.style, look.size);
        let colour = if span.link.is_some() { ACCENT } else { look.colour };
        let mut frame = match &span.content {
            Content::Break => return Frame::default(),
            Content::Math(math) => formula::set(self, math, Look { colour, ..look }, false, width),
            Content::Citation(number) => {
                let mut frame =
                    self.label(&format!("[{number}]"), Look { size: size * 0.68, colour: ACCENT, bold: false, ..look });
                frame.link(Target::Here(Anchor::Reference(*number)));
                return frame.shifted(0.04 * size, -0.36 * size);
            }
            Content::Words(_) => {
                let (cut, scale) = match (style.code, style.bold || look.bold, style.italic) {
                    (true, ..) => (Cut::Mono, 0.82),
                    (_, true, true) => (Cut::BoldItalic, 1.0),
                    (_, true, false) => (Cut::Bold, 1.0),
                    (_, false, true) => (Cut::Italic, 1.0),
                    (_, false, false) => (Cut::Regular, 1.0),
                };
                let drop = if style.raised { -0.36 } else { 0.16 * f32::from(style.lowered) };
                let scale = if drop == 0.0 { scale } else { scale * 0.68 };
                self.letters(part, cut, Look { size: size * scale, colour, ..look }, is_chinese)
                    .shifted(0.0, drop * size)
            }
        };
        if style.struck {
            frame.fill(0.0, -0.28 * size, frame.width, 0.05 * size, colour);
        }
        if let Some(link) = &span.link {
            frame.link(Target::Web(link.as_str().into()));
        }
        frame
    }

    pub fn letters(&mut self, text: &str, cut: Cut, Look { size, colour, .. }: Look, among_chinese: bool) -> Frame {
        let mut frame = Frame { ascent: 0.75 * size, descent: 0.22 * size, ..Frame::default() };
        let glyphs = self.shape(text, cut, among_chinese);
        for glyph in glyphs.iter() {
            let size = if glyph.font > Cut::Math as usize { size * SYSTEM_FONT_SCALE } else { size };
            let thickened = matches!(cut, Cut::Bold | Cut::BoldItalic) && !self.is_bold(glyph.font);
            let mark = Mark::Glyph(glyph.id, Pen { font: glyph.font, size, colour, thickened });
            frame.marks.push((frame.width + glyph.offset.0 * size, glyph.offset.1 * size, mark));
            frame.width += glyph.advance * size;
        }
        frame
    }
}

fn line(words: Vec<Word>, look: Look, width: f32) -> Frame {
    let ink = words.iter().map(|word| word.frame.width).sum::<f32>() - words.last().map_or(0.0, |word| word.slack);
    let (spare, gaps) = ((width - ink).max(0.0), words.len().max(2) as f32 - 1.0);
    let stretch = if look.justified && spare / gaps < 0.25 * look.size { spare / gaps } else { 0.0 };
    let (mut line, mut x) = (Frame::default(), [0.0, spare / 2.0, spare][look.align as usize]);
    for Word { frame, .. } in words {
        let advance = frame.width + stretch;
        line.put(x, 0.0, frame);
        x += advance;
    }
    let (half, air) = (look.leading * look.size / 2.0, 0.05 * look.size);
    line.ascent = (line.ascent + air).max(half + 0.3 * look.size);
    line.descent = (line.descent + air).max(half - 0.3 * look.size);
    line
}
