//! Markdown as lines for a terminal of a given width.

use anstyle::Style;
use pulldown_cmark::{Alignment, Event, Options, Parser, Tag, TagEnd};

use super::line::{ACCENT, BOLD, DIM, Line, PLAIN};

const DIALECT: Options = Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_TASKLISTS);
/// It takes no room, and Markdown counts it as a letter.
const JOINER: &str = "\u{2060}";
/// Deeper quotes and lists are not indented further.
const MAX_DEPTH: usize = 8;
const LEAST_WIDTH: usize = 4;
const GUTTER: &str = "  ";

/// How much of a text that is still being written will look the same whatever follows.
pub fn settled(source: &str) -> usize {
    let whole_lines = &source[..source.rfind('\n').unwrap_or(0)];
    let (mut depth, mut last_block) = (0, 0);
    for (event, range) in Parser::new_ext(whole_lines, DIALECT).into_offset_iter() {
        if depth == 0 {
            last_block = range.start;
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    source[..last_block].rfind('\n').map_or(0, |end| end + 1)
}

/// Each block is followed by a blank line.
pub fn render(source: &str, width: usize) -> Vec<Line> {
    let mut page = Page { width, ..Page::default() };
    Parser::new_ext(&with_chinese_bold(source), DIALECT).for_each(|event| page.read(event));
    page.lines
}

/// By Markdown's rules `**注意：**这里` is not bold, since no space follows the punctuation.
fn with_chinese_bold(source: &str) -> String {
    let mut pieces = source.split("**");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        let sides = [text.chars().next_back(), piece.chars().next()].map(|side| side.unwrap_or(' '));
        let is_wedged = sides.iter().all(|c| !c.is_whitespace() && *c != '*') && sides.iter().any(|c| !c.is_ascii());
        let joiner = if is_wedged { JOINER } else { "" };
        text + joiner + "**" + joiner + piece
    })
}

#[derive(Default)]
struct Page {
    width: usize,
    lines: Vec<Line>,
    line: Line,
    styles: Vec<Style>,
    /// For each quote or item around the text, what starts its next line and what starts those after.
    margins: Vec<(String, String)>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// The open links' addresses.
    links: Vec<String>,
    is_verbatim: bool,
    alignments: Vec<Alignment>,
    rows: Vec<Vec<Line>>,
}

impl Page {
    fn read(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) | Event::Html(text) if self.is_verbatim => {
                for piece in text.split_inclusive('\n') {
                    self.write(self.style(), piece.trim_end_matches('\n'));
                    if piece.ends_with('\n') {
                        // The terminal folds a long line of code, which can then be copied whole.
                        let line = std::mem::take(&mut self.line);
                        self.emit(&line);
                    }
                }
            }
            Event::InlineHtml(tag) if tag.starts_with("<br") => self.write(PLAIN, " "),
            Event::Text(text) | Event::InlineHtml(text) => {
                self.links.iter_mut().filter(|link| **link == *text).for_each(String::clear);
                self.write(self.style(), &text);
            }
            Event::Code(code) => self.write(self.style().fg_color(ACCENT.get_fg_color()), &code),
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::TaskListMarker(is_done) => self.write(DIM, if is_done { "[x] " } else { "[ ] " }),
            Event::Rule => {
                self.write(DIM, &"─".repeat(self.room().min(40)));
                self.end_block();
            }
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag) {
        let style = self.style();
        if matches!(tag, Tag::CodeBlock(_) | Tag::HtmlBlock | Tag::BlockQuote(_) | Tag::List(_) | Tag::Table(_)) {
            self.end_line();
        }
        self.styles.push(match tag {
            Tag::Heading { .. } => ACCENT.bold(),
            Tag::Strong => style.bold(),
            Tag::TableHead => BOLD,
            Tag::Emphasis => style.italic(),
            Tag::Strikethrough => style.strikethrough(),
            Tag::Link { .. } | Tag::Image { .. } => style.underline(),
            Tag::CodeBlock(_) => ACCENT,
            _ => style,
        });
        match tag {
            Tag::CodeBlock(_) | Tag::HtmlBlock => self.is_verbatim = true,
            Tag::BlockQuote(_) => self.margins.push(("│ ".into(), "│ ".into())),
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let number = self.lists.last_mut().and_then(|next| next.replace((*next)? + 1));
                let bullet = number.map_or("• ".into(), |number| format!("{number}. "));
                self.margins.push((bullet.clone(), " ".repeat(bullet.chars().count())));
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => self.links.push(dest_url.into_string()),
            Tag::Table(alignments) => self.alignments = alignments,
            Tag::TableHead | Tag::TableRow => self.rows.push(Vec::new()),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        self.styles.pop();
        match tag {
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::CodeBlock | TagEnd::HtmlBlock => {
                self.is_verbatim = false;
                self.end_block();
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.end_line();
                self.margins.pop();
                if tag != TagEnd::Item {
                    self.end_block();
                }
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.end_block();
            }
            TagEnd::Link | TagEnd::Image => {
                let address = self.links.pop().filter(|address| !address.is_empty());
                address.iter().for_each(|address| self.write(DIM, &format!(" ({address})")));
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.line);
                self.rows.last_mut().into_iter().for_each(|row| row.push(cell.clone()));
            }
            TagEnd::Table => {
                table(&std::mem::take(&mut self.rows), &self.alignments, self.room())
                    .iter()
                    .for_each(|line| self.emit(line));
                self.end_block();
            }
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn write(&mut self, style: Style, text: &str) {
        self.line.push(style, &text.replace(JOINER, ""));
    }

    fn room(&self) -> usize {
        let margin: usize = self.margins.iter().take(MAX_DEPTH).map(|(_, rest)| rest.chars().count()).sum();
        self.width.saturating_sub(margin).max(LEAST_WIDTH)
    }

    fn end_line(&mut self) {
        if !self.line.is_empty() {
            std::mem::take(&mut self.line).wrap(self.room()).iter().for_each(|line| self.emit(line));
        }
    }

    fn end_block(&mut self) {
        self.end_line();
        if self.margins.is_empty() {
            self.lines.push(Line::default());
        }
    }

    fn emit(&mut self, line: &Line) {
        let margins = self.margins.iter_mut().take(MAX_DEPTH);
        let margin: String = margins.map(|(next, rest)| std::mem::replace(next, rest.clone())).collect();
        self.lines.push(Line::of(DIM, &margin).then(line));
    }
}

/// The widest columns give way until the table fits, and their cells wrap.
fn table(rows: &[Vec<Line>], alignments: &[Alignment], room: usize) -> Vec<Line> {
    let widest = |column| rows.iter().filter_map(|row| row.get(column).map(Line::width)).max().unwrap_or(0);
    let wanted: Vec<usize> = (0..alignments.len()).map(widest).collect();
    let total = |cap: usize| wanted.iter().map(|width| cap.min(*width) + GUTTER.len()).sum::<usize>();
    let cap = (LEAST_WIDTH..=room).rev().find(|cap| total(*cap) <= room + GUTTER.len()).unwrap_or(LEAST_WIDTH);
    let widths: Vec<usize> = wanted.iter().map(|width| cap.min(*width)).collect();

    let mut lines = Vec::new();
    for (number, row) in rows.iter().enumerate() {
        let cells: Vec<Vec<Line>> = row.iter().zip(&widths).map(|(cell, width)| cell.wrap(*width)).collect();
        for depth in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            let (mut line, mut start) = (Line::default(), 0);
            for ((cell, width), alignment) in cells.iter().zip(&widths).zip(alignments) {
                if let Some(text) = cell.get(depth) {
                    let indent = if *alignment == Alignment::Right { width.saturating_sub(text.width()) } else { 0 };
                    let gap = " ".repeat((start + indent).saturating_sub(line.width()));
                    line = line.and(PLAIN, &gap).then(text);
                }
                start += width + GUTTER.len();
            }
            lines.push(line);
        }
        if number == 0 {
            lines.push(Line::of(DIM, &widths.iter().map(|width| "─".repeat(*width)).collect::<Vec<_>>().join(GUTTER)));
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(source: &str, width: usize) -> Vec<String> {
        render(source, width).iter().map(|line| line.render(false)).collect()
    }

    #[test]
    fn chinese_takes_two_columns_and_no_line_starts_with_its_punctuation() {
        assert_eq!(shown("**注意：**一二，三四", 10), ["注意：一", "二，三四", ""]);
        let table = "|地区|额|\n|-|-:|\n|华东和华北|5|\n|West|1200|";
        assert_eq!(shown(table, 12), ["地区      额", "──────  ────", "华东和     5", "华北", "West    1200", ""]);
    }

    #[test]
    fn lists_hang_and_links_show_where_they_lead() {
        let source = "9. one two three\n   - [a](https://a.b) <https://c.d>\n10. `x`";
        assert_eq!(shown(source, 20), ["9. one two three", "   • a (https://a.b)", "     https://c.d", "10. x", ""]);
    }

    #[test]
    fn a_text_looks_the_same_however_it_arrives_and_commands_no_terminal() {
        let pieces = [
            "# ",
            "- ",
            "1. ",
            "> ",
            "```",
            "|a|b|\n|-|-|\n",
            "\n",
            "\n\n",
            "**",
            "word ",
            "中文。",
            "&#27;",
            "\x1b[2J",
            "---",
        ];
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut whole, mut pending, mut lines) = (String::new(), String::new(), Vec::new());
            for piece in (0..30).filter_map(|_| random.choice(pieces)) {
                (whole, pending) = (whole + piece, pending + piece);
                lines.extend(shown(pending.drain(..settled(&pending)).as_str(), 24));
            }
            lines.extend(shown(&pending, 24));
            assert_eq!(lines, shown(&whole, 24), "{whole:?}");
            assert!(!lines.concat().contains(char::is_control), "{whole:?}");
        }
    }
}
