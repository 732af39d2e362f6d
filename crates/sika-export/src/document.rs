//! A parsed source. Every string in it is plain text.

use unicode_width::UnicodeWidthChar;

use crate::math::Math;
use crate::picture::Picture;
use crate::table::Table;

#[derive(Default)]
pub struct Document {
    pub title: Text,
    pub subtitle: String,
    /// The author and the date.
    pub byline: String,
    pub is_chinese: bool,
    pub blocks: Vec<Block>,
    pub pictures: Vec<Picture>,
}

pub enum Block {
    /// The highest level below the title is 1.
    Heading(usize, Text),
    Paragraph(Text),
    Quote(Vec<Block>),
    /// The first number, if it is numbered, and the items.
    List(Option<u64>, Vec<Vec<Block>>),
    Code(String),
    Table(Table),
    /// An index into the pictures, and the caption.
    Figure(usize, String),
    Formula(Math),
    Rule,
    /// For the speaker; only slides keep them.
    Notes(String),
    /// An entry of the list of references, with its number.
    Reference(usize, Text),
}

pub type Text = Vec<Span>;

#[derive(Clone)]
pub struct Span {
    pub content: Content,
    pub style: Style,
    /// A web or mail address, in ASCII with no spaces, quotes, braces or backslashes.
    pub link: Option<String>,
}

#[derive(Clone)]
pub enum Content {
    Words(String),
    Math(Math),
    Citation(usize),
    Break,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Style {
    pub bold: bool,
    pub italic: bool,
    pub struck: bool,
    pub code: bool,
    pub raised: bool,
    pub lowered: bool,
}

impl Span {
    pub fn words(words: impl Into<String>) -> Self {
        Self { content: Content::Words(words.into()), style: Style::default(), link: None }
    }
}

/// Adds a span, as part of the last if they look the same. A citation sits tight against its word.
pub fn push(text: &mut Text, span: Span) {
    match (text.last_mut(), &span.content) {
        (Some(Span { content: Content::Words(last), style, link }), Content::Words(words))
            if *style == span.style && *link == span.link =>
        {
            last.push_str(words);
        }
        (Some(Span { content: Content::Words(last), .. }), Content::Citation(_)) => {
            last.truncate(last.trim_end().len());
            text.push(span);
        }
        _ => text.push(span),
    }
}

/// The words alone, without citations.
pub fn plain(text: &[Span]) -> String {
    let words = |span: &Span| match &span.content {
        Content::Words(words) => words.clone(),
        Content::Math(math) => plain(&math.linear()),
        Content::Citation(_) => String::new(),
        Content::Break => "\n".into(),
    };
    text.iter().map(words).collect()
}

/// Chinese, Japanese and Korean letters, and their full-width punctuation.
pub fn is_cjk(c: char) -> bool {
    matches!(c as u32, 0x2E80..=0x9FFF | 0xAC00..=0xD7AF | 0xF900..=0xFAFF | 0xFE30..=0xFE4F | 0xFF00..=0xFFEF | 0x20000..=0x3FFFF)
}

/// A generous guess at a width in ems, for formats whose reader sets the type.
pub fn ems(text: &str) -> f32 {
    let width = |c: char| match c {
        'i' | 'j' | 'l' | 'f' | 't' | 'r' | 'I' | ' ' | '.' | ',' | ':' | ';' | '\'' | '(' | ')' | '-' | '/' => 0.32,
        'm' | 'w' | 'M' | 'W' | '%' | '@' => 0.87,
        'A'..='Z' => 0.68,
        c if c.is_ascii() => 0.54,
        c => (c.width_cjk().unwrap_or(0) as f32 * 0.6).min(1.0),
    };
    text.chars().map(width).sum()
}

/// The parts of a text between which a line may break.
pub fn unbreakable(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    unicode_linebreak::linebreaks(text).map(move |(end, _)| &text[std::mem::replace(&mut start, end)..end])
}

/// A block that is neither a list nor a quote, and where it stands within those.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub block: &'a Block,
    /// How many lists it is in.
    pub depth: usize,
    /// Set on the first block of an item.
    pub marker: Option<Marker>,
    pub quoted: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Marker {
    Bullet,
    Number { first: u64, this: u64 },
}

impl Document {
    /// For formats that indent paragraphs rather than nest them.
    pub fn flat(&self) -> Vec<Placed<'_>> {
        let mut placed = Vec::new();
        flatten(&self.blocks, 0, None, false, &mut placed);
        placed
    }

    pub fn language(&self) -> &'static str {
        if self.is_chinese { "zh-CN" } else { "en-US" }
    }
}

fn flatten<'a>(blocks: &'a [Block], depth: usize, mut marker: Option<Marker>, quoted: bool, out: &mut Vec<Placed<'a>>) {
    for block in blocks {
        match block {
            Block::Quote(inner) => flatten(inner, depth, None, true, out),
            Block::List(first, items) => {
                for (index, item) in (0..).zip(items) {
                    let marker = first.map_or(Marker::Bullet, |first| Marker::Number { first, this: first + index });
                    flatten(item, depth + 1, Some(marker), quoted, out);
                }
            }
            block => out.push(Placed { block, depth, marker: marker.take(), quoted }),
        }
    }
}
