//! Decides what goes on which slide, and where. Lengths are points.
//!
//! The reader sets the type, so heights are estimates that err on the side of room to spare.

use std::collections::VecDeque;
use std::ops::Range;

use crate::document::{Block, Content, Document, Marker, Placed, Span, Text, ems, plain, unbreakable};
use crate::math::Math;
use crate::table::Table;

/// Where the master puts the body.
pub const BODY: Area = Area { x: 60.0, y: 122.0, width: 840.0, height: 368.0 };
pub const INDENT: f32 = 26.0;
/// From one baseline to the next in ems, with room for Chinese fonts, which are tall.
const LEADING: f32 = 1.32;
const GAP: f32 = 14.0;
/// The sizes of type that are tried, largest first, before a slide is continued on another.
const SIZES: [f32; 3] = [22.0, 20.0, 18.0];

#[derive(Clone, Copy)]
pub struct Area {
    pub x: f32,
    pub y: f32,
    pub width: f32,
    pub height: f32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Cover,
    Section,
    Content,
}

pub struct Slide<'a> {
    pub layout: Layout,
    pub title: Text,
    /// Of the body's type.
    pub size: f32,
    pub shapes: Vec<(Area, Shape<'a>)>,
    pub notes: String,
}

#[derive(Clone)]
pub enum Shape<'a> {
    Text(Vec<Paragraph>),
    Code(Vec<&'a str>),
    /// The rows under the header.
    Table(&'a Table, Range<usize>),
    Picture(usize, &'a str),
    /// With its width and height in ems.
    Formula(&'a Math, (f32, f32)),
}

#[derive(Clone)]
pub struct Paragraph {
    pub text: Text,
    pub depth: usize,
    pub marker: Option<Marker>,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    Heading,
    Quote,
    Reference(usize),
}

impl Paragraph {
    pub fn new(text: Text, kind: Kind) -> Self {
        Self { text, depth: 0, marker: None, kind }
    }

    pub fn size(&self, body: f32) -> f32 {
        match self.kind {
            Kind::Reference(_) => 14.0,
            _ if self.depth > 1 => body - 3.0,
            _ => body,
        }
    }

    pub fn space_before(&self, body: f32) -> f32 {
        self.size(body) * if self.depth > 1 { 0.3 } else { 0.6 }
    }

    pub fn indent(&self) -> f32 {
        let is_set_in = matches!(self.kind, Kind::Quote | Kind::Reference(_));
        INDENT * self.depth as f32 + if is_set_in { 32.0 } else { self.hang() - INDENT }
    }

    /// The room for its marker.
    pub fn hang(&self) -> f32 {
        if matches!(self.marker, Some(Marker::Number { .. })) { INDENT + 8.0 } else { INDENT }
    }

    fn height(&self, width: f32, body: f32) -> f32 {
        let size = self.size(body);
        count_lines(&self.text, (width - self.indent()) / size) * size * LEADING + self.space_before(body)
    }

    /// Keeps about so many lines, and gives the rest.
    fn split_off(&mut self, lines: f32, width: f32) -> Self {
        let (mut room, mut rest) = (lines * width * 0.85, Text::new());
        for span in std::mem::take(&mut self.text) {
            let parts = match &span.content {
                Content::Words(words) => {
                    unbreakable(words).flat_map(|word| pieces(word, width)).map(Content::Words).collect()
                }
                other => vec![other.clone()],
            };
            for content in parts {
                let part = Span { content, style: span.style, link: span.link.clone() };
                room -= if matches!(part.content, Content::Break) {
                    width
                } else {
                    ems(&plain(std::slice::from_ref(&part)))
                };
                crate::document::push(
                    if room > 0.0 || self.text.is_empty() { &mut self.text } else { &mut rest },
                    part,
                );
            }
        }
        Self { text: rest, marker: None, ..*self }
    }
}

fn pieces(word: &str, width: f32) -> Vec<String> {
    word.chars().collect::<Vec<_>>().chunks((width as usize).max(1)).map(String::from_iter).collect()
}

/// `width` is in ems.
pub fn count_lines(text: &[Span], width: f32) -> f32 {
    let citations = text.iter().filter(|span| matches!(span.content, Content::Citation(_))).count();
    let (mut lines, mut used) = (1.0, citations as f32);
    for word in unbreakable(&plain(text)) {
        let length = ems(word);
        if used > 0.0 && used + length > width {
            (lines, used) = (lines + 1.0, 0.0);
        }
        lines += (length / width).ceil().max(1.0) - 1.0 + f32::from(word.ends_with('\n'));
        used = if word.ends_with('\n') { 0.0 } else { used + length % width };
    }
    lines
}

pub fn code_size(body: f32) -> f32 {
    body - 5.0
}

/// The width and height of a formula, and the size of type at which it fits a slide.
pub fn formula_box((width, height): (f32, f32), body: f32) -> (f32, f32, f32) {
    let (width, height) = (width * 1.05 + 0.2, height * 1.2 + 0.2);
    let size = body.min(BODY.width / width).min((BODY.height - body) / height).max(1.0);
    (width * size, height * size, size)
}

pub fn table_size(table: &Table, body: f32) -> f32 {
    ((body - 4.0) * table.shrink(BODY.width / (body - 4.0))).floor()
}

/// The heights of the header and of these rows.
pub fn row_heights<'a>(table: &'a Table, rows: Range<usize>, size: f32) -> impl Iterator<Item = f32> + 'a {
    let widths = table.widths(BODY.width / size);
    [0].into_iter().chain(rows).map(move |row| {
        let lines = table.rows[row].iter().zip(&widths).map(|(cell, width)| count_lines(cell, (width - 1.2).max(1.0)));
        (lines.fold(1.0, f32::max) * LEADING + 0.75) * size
    })
}

pub fn slides(document: &Document) -> Vec<Slide<'_>> {
    let (flat, mut measure) = (document.flat(), crate::pdf::ruler());
    let has_sections = flat.iter().any(|placed| matches!(placed.block, Block::Heading(2, _)));
    let mut topics = vec![Topic { title: document.title.clone(), ..Topic::default() }];
    for placed in flat {
        let last = topics.len() - 1;
        let is_blank = last > 0 && topics[last].title.is_empty() && topics[last].shapes.is_empty();
        match placed.block {
            Block::Heading(_, title) if is_blank => topics[last].title = title.clone(),
            Block::Heading(level, title) if *level == 1 || (has_sections && *level == 2) => {
                topics.push(Topic { title: title.clone(), ..Topic::default() });
            }
            Block::Rule => topics.push(Topic::default()),
            _ => topics[last].add(placed, &mut measure),
        }
    }
    let cover = (!document.title.is_empty()).then(|| topics[0].cover(document));
    let mut slides = Vec::from_iter(cover);
    for (index, topic) in topics.into_iter().enumerate() {
        if !topic.shapes.is_empty() {
            slides.extend(topic.spread(document));
        } else if index > 0 && !topic.title.is_empty() {
            slides.push(Slide {
                layout: Layout::Section,
                title: topic.title,
                size: 0.0,
                shapes: Vec::new(),
                notes: topic.notes,
            });
        }
    }
    slides
}

/// What stands under one heading. Each paragraph is a shape of its own until it is placed.
#[derive(Default)]
struct Topic<'a> {
    title: Text,
    shapes: VecDeque<Shape<'a>>,
    notes: String,
}

impl<'a> Topic<'a> {
    fn add(
        &mut self,
        Placed { block, depth, marker, quoted }: Placed<'a>,
        measure: &mut impl FnMut(&Math) -> (f32, f32),
    ) {
        let text = |text: &Text, kind| Shape::Text(vec![Paragraph { text: text.clone(), depth, marker, kind }]);
        self.shapes.push_back(match block {
            Block::Heading(_, words) => text(words, Kind::Heading),
            Block::Paragraph(words) => text(words, if quoted { Kind::Quote } else { Kind::Plain }),
            Block::Reference(number, entry) => text(entry, Kind::Reference(*number)),
            Block::Code(code) => Shape::Code(code.split('\n').collect()),
            Block::Table(table) => Shape::Table(table, 1..table.rows.len()),
            Block::Figure(index, caption) => Shape::Picture(*index, caption),
            Block::Formula(math) => Shape::Formula(math, measure(math)),
            Block::Notes(notes) => return self.notes = format!("{}\n{notes}", self.notes).trim().into(),
            Block::Rule | Block::Quote(_) | Block::List(..) => return,
        });
    }

    /// Takes the notes, and a lone short paragraph as the subtitle.
    fn cover(&mut self, document: &Document) -> Slide<'a> {
        let mut lines = Vec::from_iter((!document.subtitle.is_empty()).then(|| vec![Span::words(&document.subtitle)]));
        if let [Shape::Text(only)] = self.shapes.make_contiguous()
            && count_lines(&only[0].text, 36.0) + lines.len() as f32 <= 3.0
        {
            // A link would have the colour of the cover.
            lines.push(only[0].text.iter().map(|span| Span { link: None, ..span.clone() }).collect());
            self.shapes.clear();
        }
        lines.extend((!document.byline.is_empty()).then(|| vec![Span::words(&document.byline)]));
        let lines: Vec<_> = lines.into_iter().map(|line| Paragraph::new(line, Kind::Plain)).collect();
        let shapes = Vec::from_iter((!lines.is_empty()).then_some((BODY, Shape::Text(lines))));
        Slide {
            layout: Layout::Cover,
            title: self.title.clone(),
            size: 20.0,
            shapes,
            notes: std::mem::take(&mut self.notes),
        }
    }

    fn spread(mut self, document: &Document) -> Vec<Slide<'a>> {
        let beside = self.picture_beside_text();
        let width = if beside.is_some() { BODY.width * 0.42 } else { BODY.width };
        let fits = |size: &f32| {
            self.shapes.iter().map(|shape| height(shape, width, *size) + gap(shape)).sum::<f32>() <= BODY.height + GAP
        };
        let size = SIZES.into_iter().find(fits).unwrap_or(SIZES[2]);
        let mut slides: Vec<Slide> = Vec::new();
        while !self.shapes.is_empty() {
            let mut title = self.title.clone();
            if !slides.is_empty() && !title.is_empty() {
                title.push(Span::words(if document.is_chinese { "（续）" } else { " (continued)" }));
            }
            let mut shapes = self.fill(width, size);
            shapes.iter_mut().for_each(|(_, shape)| restart_numbers(shape));
            slides.push(Slide { layout: Layout::Content, title, size, shapes, notes: std::mem::take(&mut self.notes) });
        }
        let x = width + 24.0;
        slides[0].shapes.extend(beside.map(|picture| (Area { x: BODY.x + x, width: BODY.width - x, ..BODY }, picture)));
        slides
    }

    /// Takes out the picture if there is one, and otherwise only text that fits beside it.
    fn picture_beside_text(&mut self) -> Option<Shape<'a>> {
        let at = self.shapes.iter().position(|shape| matches!(shape, Shape::Picture(..)))?;
        let text = self.shapes.iter().filter(|shape| matches!(shape, Shape::Text(_)));
        let heights: Vec<f32> = text.map(|shape| height(shape, BODY.width * 0.42, SIZES[2])).collect();
        let is_all = !heights.is_empty() && heights.len() + 1 == self.shapes.len();
        (is_all && heights.iter().sum::<f32>() <= BODY.height).then(|| self.shapes.remove(at))?
    }

    /// Takes one slide's worth, which is never nothing.
    fn fill(&mut self, width: f32, size: f32) -> Vec<(Area, Shape<'a>)> {
        let (mut placed, mut used) = (Vec::<(Area, Shape)>::new(), 0.0);
        while let Some(mut shape) = self.shapes.pop_front() {
            let joins = matches!((placed.last(), &shape), (Some((_, Shape::Text(_))), Shape::Text(_)));
            let top = if placed.is_empty() || joins { used } else { used + GAP };
            let room = BODY.height - top;
            let heads = matches!(&shape, Shape::Text(text) if text[0].kind == Kind::Heading || plain(&text[0].text).ends_with([':', '：']));
            let with_next =
                self.shapes.front().filter(|_| heads).map_or(0.0, |next| height(next, width, size).min(120.0));
            let is_cut = height(&shape, width, size) + with_next > room + 0.5;
            if is_cut {
                let is_divisible = matches!(shape, Shape::Table(..) | Shape::Code(_)) && room > BODY.height * 0.55;
                if !placed.is_empty() && !is_divisible {
                    self.shapes.push_front(shape);
                    break;
                }
                cut(&mut shape, room, width, size).into_iter().for_each(|rest| self.shapes.push_front(rest));
            }
            let tall = match shape {
                Shape::Picture(..) => {
                    let after: f32 = self.shapes.iter().take(8).map(|next| height(next, width, size) + GAP).sum();
                    if room - after >= height(&shape, width, size) { room - after } else { room }
                }
                _ => height(&shape, width, size),
            };
            used = top + tall;
            match (placed.last_mut(), shape) {
                (Some((area, Shape::Text(paragraphs))), Shape::Text(more)) => {
                    paragraphs.extend(more);
                    area.height += tall;
                }
                (_, shape) => placed.push((Area { x: BODY.x, y: BODY.y + top, width, height: tall }, shape)),
            }
            if is_cut {
                break;
            }
        }
        placed
    }
}

/// Each box counts by itself, so a list that goes on in one starts from the number that it has reached.
fn restart_numbers(shape: &mut Shape) {
    let Shape::Text(paragraphs) = shape else { return };
    let mut starts = Vec::new();
    for paragraph in paragraphs {
        starts.resize(paragraph.depth + 1, None);
        match &mut paragraph.marker {
            Some(Marker::Number { first, this }) if first != this => {
                *first = *starts[paragraph.depth].get_or_insert(*this)
            }
            Some(Marker::Number { first, .. }) => starts[paragraph.depth] = Some(*first),
            _ => starts[paragraph.depth] = None,
        }
    }
}

fn gap(shape: &Shape) -> f32 {
    if matches!(shape, Shape::Text(_)) { 0.0 } else { 2.0 * GAP }
}

/// For a picture, the least that is worth showing it at.
fn height(shape: &Shape, width: f32, size: f32) -> f32 {
    match shape {
        Shape::Text(paragraphs) => paragraphs.iter().map(|paragraph| paragraph.height(width, size)).sum(),
        Shape::Code(lines) => code_heights(lines, size).sum(),
        Shape::Table(table, rows) => row_heights(table, rows.clone(), table_size(table, size)).sum(),
        Shape::Picture(..) => 240.0,
        Shape::Formula(_, ems) => formula_box(*ems, size).1 + 2.0 * size / 3.0,
    }
}

/// The padding, then each line.
fn code_heights(lines: &[&str], size: f32) -> impl Iterator<Item = f32> {
    let (size, columns) = (code_size(size), (BODY.width - 30.0) / (0.61 * code_size(size)));
    let rows = move |line: &&str| (unicode_width::UnicodeWidthStr::width(*line) as f32 / columns).ceil().max(1.0);
    [24.0].into_iter().chain(lines.iter().map(move |line| rows(line) * size * 1.25))
}

/// Cuts the shape down to the room, but not to nothing, and gives what was cut off.
fn cut<'a>(shape: &mut Shape<'a>, room: f32, width: f32, size: f32) -> Option<Shape<'a>> {
    // The first height is that of a header or padding.
    let fitting = |heights: &mut dyn Iterator<Item = f32>| {
        let tops = heights.scan(0.0, |sum, height| Some(std::mem::replace(sum, *sum + height) + height));
        tops.take_while(|bottom| *bottom <= room).count().max(2) - 1
    };
    match shape {
        Shape::Text(paragraphs) => {
            let (own, paragraph) = (paragraphs[0].size(size), &mut paragraphs[0]);
            let rest = paragraph.split_off((room / own / LEADING).floor() - 1.0, (width - paragraph.indent()) / own);
            (!rest.text.is_empty()).then(|| Shape::Text(vec![rest]))
        }
        Shape::Code(lines) => {
            let count = fitting(&mut code_heights(lines, size));
            (count < lines.len()).then(|| Shape::Code(lines.split_off(count)))
        }
        Shape::Table(table, rows) => {
            let end = rows.start + fitting(&mut row_heights(table, rows.clone(), table_size(table, size)));
            (end < rows.end).then(|| Shape::Table(table, end..std::mem::replace(&mut rows.end, end)))
        }
        Shape::Picture(..) | Shape::Formula(..) => None,
    }
}
