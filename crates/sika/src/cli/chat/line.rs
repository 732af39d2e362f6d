//! A line of styled text, measured in a terminal's columns. Control characters cannot get into one.

use std::ops::Range;

use anstyle::{AnsiColor, Style};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::cli::printable;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTICE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

#[derive(Clone, Default)]
pub struct Line {
    text: String,
    /// Where each run of one style ends.
    runs: Vec<(usize, Style)>,
}

impl Line {
    pub fn of(style: Style, text: &str) -> Self {
        Self::default().and(style, text)
    }

    pub fn and(mut self, style: Style, text: &str) -> Self {
        self.push(style, text);
        self
    }

    pub fn push(&mut self, style: Style, text: &str) {
        self.text += &printable(text).replace('\t', "    ").replace('\n', " ");
        self.runs.push((self.text.len(), style));
    }

    pub fn then(mut self, other: &Self) -> Self {
        other.pieces(0..other.text.len()).for_each(|(style, text)| self.push(style, text));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn width(&self) -> usize {
        self.text.width()
    }

    /// Breaks it where Unicode allows, so between Chinese characters but not before their punctuation.
    pub fn wrap(&self, width: usize) -> Vec<Self> {
        let (mut lines, mut start, mut at, mut used) = (Vec::new(), 0, 0, 0);
        for (end, _) in unicode_linebreak::linebreaks(&self.text) {
            let word = &self.text[at..end];
            let pieces = if word.trim_end().width() > width { word.graphemes(true).collect() } else { vec![word] };
            for piece in pieces {
                if used > 0 && used + piece.trim_end().width() > width {
                    lines.push(self.slice(start..at));
                    (start, used) = (at, 0);
                }
                (at, used) = (at + piece.len(), used + piece.width());
            }
        }
        lines.push(self.slice(start..at));
        lines
    }

    /// As much as fits, with `…` for the rest.
    pub fn cut(self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let mut used = 0;
        let mut clusters = self.text.grapheme_indices(true);
        let over = clusters.find(|(_, cluster)| {
            used += cluster.width();
            used >= width
        });
        self.slice(0..over.map_or(self.text.len(), |(at, _)| at)).and(DIM, "…")
    }

    pub fn render(&self, is_styled: bool) -> String {
        if !is_styled {
            return self.text.clone();
        }
        self.pieces(0..self.text.len()).map(|(style, text)| format!("{style}{text}{style:#}")).collect()
    }

    fn slice(&self, Range { start, end }: Range<usize>) -> Self {
        let end = start + self.text[start..end].trim_end().len();
        self.pieces(start..end).fold(Self::default(), |line, (style, text)| line.and(style, text))
    }

    fn pieces(&self, Range { mut start, end }: Range<usize>) -> impl Iterator<Item = (Style, &str)> {
        let first = self.runs.partition_point(|(until, _)| *until <= start);
        self.runs[first..].iter().map_while(move |(until, style)| {
            let from = std::mem::replace(&mut start, *until);
            (from < end).then(|| (*style, &self.text[from..end.min(*until)]))
        })
    }
}
