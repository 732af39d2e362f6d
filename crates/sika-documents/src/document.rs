//! A converted document, and the marks in its Markdown by which a passage can be found and cited.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Document {
    #[serde(skip)]
    pub markdown: String,
    pub title: Option<String>,
    /// What the Markdown lacks, such as scanned pages. The Markdown says so too, in place.
    pub warning: Option<String>,
}

/// A citable part of a document. Each starts at a line of its own in the Markdown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place<'a> {
    Page(usize),
    Slide(usize),
    Sheet(&'a str),
}

/// A line of the Markdown, and where it lies.
#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    /// From 1.
    pub number: usize,
    pub text: &'a str,
    pub place: Option<Place<'a>>,
    /// From 1, if the line is a heading.
    pub heading_level: Option<usize>,
    /// The first row of the table that the line is in.
    pub table_header: Option<&'a str>,
}

impl Document {
    pub(crate) fn new(markdown: String) -> Self {
        Self { markdown, ..Self::default() }
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let (mut place, mut in_code, mut table_header) = (None, false, None);
        self.markdown.lines().zip(1..).map(move |(text, number)| {
            if let Some(marked) = Place::marked_by(text) {
                (place, in_code) = (Some(marked), false);
            }
            in_code ^= text.starts_with("```");
            table_header = text.starts_with('|').then(|| table_header.unwrap_or(text));
            let hashes = text.len() - text.trim_start_matches('#').len();
            let is_heading = !in_code && (1..=6).contains(&hashes) && text[hashes..].starts_with(' ');
            Line { number, text, place, heading_level: is_heading.then_some(hashes), table_header }
        })
    }
}

impl<'a> Place<'a> {
    /// The line that starts this part.
    pub fn mark(self) -> String {
        match self {
            Self::Page(number) => format!("<!-- Page {number} -->"),
            Self::Slide(number) => format!("<!-- Slide {number} -->"),
            Self::Sheet(name) => format!("## Sheet: {name}"),
        }
    }

    fn marked_by(line: &'a str) -> Option<Self> {
        let number = |prefix| line.strip_prefix(prefix)?.strip_suffix(" -->")?.parse().ok();
        (number("<!-- Page ").map(Self::Page))
            .or_else(|| number("<!-- Slide ").map(Self::Slide))
            .or_else(|| line.strip_prefix("## Sheet: ").map(Self::Sheet))
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Page(number) => write!(f, "page {number}"),
            Self::Slide(number) => write!(f, "slide {number}"),
            Self::Sheet(name) => write!(f, "sheet {name}"),
        }
    }
}
