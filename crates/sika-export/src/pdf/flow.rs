//! Turns blocks into one long column of rows, which pages are then cut from.

use std::rc::Rc;

use super::fonts::Fonts;
use super::formula;
use super::frame::{Anchor, Frame, Mark, Target};
use super::lines::Look;
use super::pages::{HEIGHT, Row, WIDTH};
use crate::document::{Block, Document, Marker, Placed, Span, Style, plain};
use crate::table::{Align, Table};
use crate::theme::{ACCENT, INK, MUTED, RULE, TINT};

const INDENT: f32 = 19.0;

pub struct Heading {
    pub level: usize,
    pub words: String,
}

pub struct Flow<'a> {
    document: &'a Document,
    fonts: &'a mut Fonts,
    body: Look,
    rows: Vec<Row>,
    /// Owed to the next row. Of two gaps that meet, the larger counts.
    gap: f32,
    pub headings: Vec<Heading>,
}

impl<'a> Flow<'a> {
    pub fn new(document: &'a Document, fonts: &'a mut Fonts) -> Self {
        let (size, leading) = (11.5, if document.is_chinese { 1.6 } else { 1.38 });
        let body = Look { size, leading, colour: INK, bold: false, align: Align::Left, justified: document.is_chinese };
        Self { document, fonts, body, rows: Vec::new(), gap: 0.0, headings: Vec::new() }
    }

    pub fn title(&mut self) -> Vec<Row> {
        let Document { title, subtitle, byline, .. } = self.document;
        if !title.is_empty() {
            let look = Look { leading: 1.22, ..self.headline(25.0) };
            // The narrowest measure that takes no more lines evens them out.
            let count = self.fonts.lines(title, look, WIDTH).len();
            let mut measures = (12..20).map(|twentieths| WIDTH * twentieths as f32 / 20.0);
            let measure = measures.find(|measure| self.fonts.lines(title, look, *measure).len() == count);
            self.text(title, look, measure.unwrap_or(WIDTH));
            for (words, size) in [(subtitle, 14.0), (byline, 10.5)].into_iter().filter(|(words, _)| !words.is_empty()) {
                self.space(5.0);
                self.text(&[Span::words(words)], Look { size, colour: MUTED, leading: 1.35, ..self.body }, WIDTH);
            }
            let mut rule = Frame { descent: 22.0, ..Frame::default() };
            rule.fill(0.0, 11.0, WIDTH, 1.4, ACCENT);
            self.push(rule, false);
        }
        std::mem::take(&mut self.rows)
    }

    pub fn body(&mut self) -> Vec<Row> {
        let flat = self.document.flat();
        for (at, placed) in flat.iter().enumerate() {
            let next = flat.get(at + 1);
            let (start, x) = (self.rows.len(), INDENT * placed.depth as f32 + if placed.quoted { 14.0 } else { 0.0 });
            self.block(placed, next, WIDTH - x);
            let goes_on_quoting = at > 0 && flat[at - 1].quoted;
            for (index, row) in self.rows[start..].iter_mut().enumerate() {
                row.x = x;
                if placed.quoted {
                    let above = if index > 0 || goes_on_quoting { row.gap } else { 0.0 };
                    row.frame.fill(-x, -row.frame.ascent - above, 2.2, row.frame.height() + above + 0.2, RULE);
                }
            }
        }
        std::mem::take(&mut self.rows)
    }

    /// `pages` has the number of the page that each heading is on.
    pub fn contents(&mut self, pages: &[usize]) -> Vec<Row> {
        self.gap = 0.0;
        self.text(
            &[Span::words(if self.document.is_chinese { "目录" } else { "Contents" })],
            self.headline(16.0),
            WIDTH,
        );
        self.space(8.0);
        let deepest = if self.headings.iter().filter(|heading| heading.level <= 2).count() <= 30 { 2 } else { 1 };
        for (index, page) in pages.iter().enumerate() {
            let Heading { level, words } = &self.headings[index];
            if *level > deepest {
                continue;
            }
            let (x, is_top) = ((level - 1) as f32 * INDENT, *level < deepest);
            let look = Look { bold: is_top, leading: 1.5, justified: false, ..self.body };
            let lines = self.fonts.lines(&[Span::words(words)], look, WIDTH - x - 40.0);
            let (count, number) = (lines.len(), self.fonts.label(&page.to_string(), look));
            self.space(if is_top { 5.0 } else { 0.0 });
            for (at, line) in lines.into_iter().enumerate() {
                let mut line = line.shifted(x, 0.0);
                if at + 1 == count {
                    line.fill(line.width + 6.0, 0.0, WIDTH - line.width - number.width - 12.0, 0.3, RULE);
                    line.put(WIDTH - number.width, 0.0, number.clone());
                }
                line.link(Target::Here(Anchor::Heading(index)));
                self.push(line, false);
            }
        }
        std::mem::take(&mut self.rows)
    }

    fn headline(&self, size: f32) -> Look {
        Look { size, leading: 1.3, colour: ACCENT, bold: true, align: Align::Left, justified: false }
    }

    fn space(&mut self, gap: f32) {
        self.gap = self.gap.max(gap);
    }

    fn push(&mut self, frame: Frame, keeps_next: bool) {
        self.rows.push(Row { frame, x: 0.0, gap: std::mem::take(&mut self.gap), keeps_next, header: None });
    }

    /// No page starts with the last line or ends with the first. Gives the rows.
    fn text(&mut self, text: &[Span], look: Look, width: f32) -> &mut [Row] {
        let lines = self.fonts.lines(text, look, width);
        let (start, count) = (self.rows.len(), lines.len());
        for (at, line) in lines.into_iter().enumerate() {
            self.push(line, count > 1 && (at == 0 || at + 2 == count));
        }
        &mut self.rows[start..]
    }

    fn block(&mut self, placed: &Placed, next: Option<&Placed>, width: f32) {
        match placed.block {
            Block::Heading(level, text) => self.heading(*level, text, width),
            Block::Paragraph(text) => self.paragraph(text, placed, next, width),
            Block::Code(code) => self.code(code, width),
            Block::Table(table) => self.table(table, width),
            Block::Figure(index, caption) => self.figure(*index, caption, width),
            Block::Formula(math) => {
                let formula = formula::set(self.fonts, math, self.body, true, width);
                self.space(9.0);
                self.push(formula.centred(width), false);
                self.space(10.0);
            }
            Block::Rule => {
                let mut rule = Frame { ascent: 8.0, descent: 8.0, ..Frame::default() };
                rule.fill(0.0, 0.0, width, 0.5, RULE);
                self.push(rule, false);
            }
            Block::Reference(number, entry) => {
                let look = Look { size: self.body.size - 1.5, leading: 1.38, justified: false, ..self.body };
                let (label, indent) = (self.fonts.label(&format!("[{number}]"), look), 26.0);
                let rows = self.text(entry, look, width - indent);
                rows.iter_mut().for_each(|row| row.frame = std::mem::take(&mut row.frame).shifted(indent, 0.0));
                rows[0].frame.put(0.0, 0.0, label);
                rows[0].frame.anchor(Anchor::Reference(*number));
                self.space(3.5);
            }
            Block::Notes(_) | Block::Quote(_) | Block::List(..) => {}
        }
    }

    fn heading(&mut self, level: usize, text: &[Span], width: f32) {
        let (size, colour, before) =
            [(16.0, ACCENT, 20.0), (13.0, INK, 13.0), (self.body.size, INK, 10.0)][level.min(3) - 1];
        // Straight under another heading, less is needed.
        self.space(if self.rows.last().is_some_and(|row| row.keeps_next) { 7.0 } else { before });
        let anchor = Anchor::Heading(self.headings.len());
        let rows = self.text(text, Look { colour, ..self.headline(size) }, width);
        rows.iter_mut().for_each(|row| row.keeps_next = true);
        rows[0].frame.anchor(anchor);
        self.headings.push(Heading { level, words: plain(text) });
        self.space(size * 0.33);
    }

    fn paragraph(&mut self, text: &[Span], placed: &Placed, next: Option<&Placed>, width: f32) {
        let look = Look { colour: if placed.quoted { MUTED } else { INK }, ..self.body };
        let marker = placed.marker.map(|marker| {
            let label = match marker {
                Marker::Bullet => ["–", "•"][placed.depth % 2].into(),
                Marker::Number { this, .. } => format!("{this}."),
            };
            self.fonts.label(&label, Look { colour: ACCENT, ..look })
        });
        let rows = self.text(text, look, width);
        if let Some(marker) = marker {
            rows[0].frame.put(-marker.width - 6.0, 0.0, marker);
        }
        let leads_in =
            plain(text).ends_with([':', '：']) || matches!(next, Some(Placed { block: Block::Formula(_), .. }));
        rows.last_mut().into_iter().for_each(|row| row.keeps_next |= leads_in);
        self.space(if next.is_some_and(|next| next.marker.is_some() && (placed.depth > 0 || leads_in)) {
            2.5
        } else {
            7.5
        });
    }

    fn code(&mut self, code: &str, width: f32) {
        const PADDING: f32 = 8.0;
        let look = Look { size: 10.5, leading: 1.22, justified: false, ..self.body };
        let line = |line: &str| Span { style: Style { code: true, ..Style::default() }, ..Span::words(line) };
        let lines: Vec<Frame> =
            code.split('\n').flat_map(|one| self.fonts.lines(&[line(one)], look, width - 2.0 * PADDING)).collect();
        let count = lines.len();
        self.space(7.0);
        for (at, line) in lines.into_iter().enumerate() {
            let mut line = line.shifted(PADDING, 0.0);
            line.ascent += if at == 0 { PADDING } else { 0.0 };
            line.descent += if at + 1 == count { PADDING } else { 0.0 };
            // The overlap hides the seams that readers draw between fills.
            line.fill(0.0, -line.ascent, width, line.height() + 0.4, TINT);
            self.push(line, at + 1 < count && (at < 2 || at + 3 >= count));
        }
        self.space(10.0);
    }

    fn figure(&mut self, index: usize, caption: &str, room: f32) {
        let (width, height) = self.document.pictures[index].fit(room, HEIGHT * 0.5, 0.75);
        let picture = Frame {
            width,
            descent: height,
            ascent: 0.0,
            marks: vec![(0.0, 0.0, Mark::Picture { width, height, index })],
        };
        self.space(11.0);
        self.push(picture.centred(room), !caption.is_empty());
        if !caption.is_empty() {
            self.space(4.0);
            let look =
                Look { size: 9.5, leading: 1.4, colour: MUTED, align: Align::Centre, justified: false, bold: false };
            self.text(&[Span::words(caption)], look, room);
        }
        self.space(12.0);
    }

    /// Each line of a table row is a row here, so that one taller than a page can break.
    fn table(&mut self, table: &Table, width: f32) {
        let size = self.body.size - 1.5;
        let size = size * table.shrink(width / size);
        let widths: Vec<f32> = table.widths(width / size).iter().map(|ems| ems * size).collect();
        let look = Look { size, leading: self.body.leading.min(1.5) - 0.08, justified: false, ..self.body };
        let mut header = Frame::default();
        for line in self.table_row(table, 0, &widths, Look { bold: true, colour: ACCENT, ..look }) {
            header.put(0.0, header.descent + line.ascent, line);
        }
        header.fill(0.0, 0.0, width, 1.0, ACCENT);
        header.fill(0.0, header.descent - 0.5, width, 0.5, RULE);
        header.fill(0.0, 0.0, width, header.descent, TINT);
        self.space(10.0);
        self.push(header.clone(), true);
        let (header, count) = (Some(Rc::new(header)).filter(|header| header.height() < HEIGHT / 3.0), table.rows.len());
        for index in 1..count {
            let mut lines = self.table_row(table, index, &widths, look).into_iter().peekable();
            while let Some(mut line) = lines.next() {
                let (goes_on, is_last) = (lines.peek().is_some(), index + 1 == count);
                if !goes_on {
                    let (weight, colour) = if is_last { (1.0, ACCENT) } else { (0.4, RULE) };
                    line.fill(0.0, line.descent - weight, width, weight, colour);
                }
                let keeps_next = goes_on || (!is_last && (index == 1 || index + 2 == count));
                self.rows.push(Row { frame: line, x: 0.0, gap: 0.0, keeps_next, header: header.clone() });
            }
        }
        self.space(13.0);
    }

    fn table_row(&mut self, table: &Table, index: usize, widths: &[f32], look: Look) -> Vec<Frame> {
        let (padding, mut x, mut lines) = (0.6 * look.size, 0.0, Vec::<Frame>::new());
        for ((cell, &align), width) in table.rows[index].iter().zip(&table.columns).zip(widths) {
            let own = self.fonts.lines(cell, Look { align, ..look }, (width - 2.0 * padding).max(look.size));
            lines.resize(lines.len().max(own.len()), Frame::default());
            lines.iter_mut().zip(own).for_each(|(line, own)| line.put(x + padding, 0.0, own));
            x += width;
        }
        lines.first_mut().into_iter().for_each(|line| line.ascent += 3.5);
        lines.last_mut().into_iter().for_each(|line| line.descent += 3.5);
        lines
    }
}
