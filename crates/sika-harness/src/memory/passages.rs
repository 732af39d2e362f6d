//! Cuts a document into passages along its pages and headings.

use serde_json::json;
use sika_core::estimate_tokens;
use sika_documents::{Document, Line};
use sika_memory::{MAX_PASSAGE_TOKENS, pieces};
use sika_store::Passage;

use crate::clip;

const MAX_CONTEXT_CHARS: usize = 200;

/// Each passage opens with the headings above it, and with the header of a table that it continues.
pub fn of(document: &Document) -> Vec<Passage> {
    let mut cutter = Cutter::default();
    for line in document.lines() {
        if line.heading_level.is_some() || cutter.first.is_some_and(|first| first.place != line.place) {
            cutter.cut();
        }
        match line.heading_level {
            Some(level) => cutter.descend(level, line),
            None if line.place.is_some_and(|place| place.mark() == line.text) => {}
            None => pieces(line.text).for_each(|piece| cutter.take(line, piece)),
        }
    }
    cutter.descend_to(0);
    cutter.passages
}

#[derive(Default)]
struct Cutter<'a> {
    headings: Vec<(usize, &'a str)>,
    /// The last heading, while no passage has carried it.
    bare: Option<Line<'a>>,
    first: Option<Line<'a>>,
    body: String,
    passages: Vec<Passage>,
}

impl<'a> Cutter<'a> {
    fn descend(&mut self, level: usize, line: Line<'a>) {
        self.descend_to(level);
        self.headings.push((level, line.text[level..].trim()));
        self.bare = Some(line);
    }

    fn descend_to(&mut self, level: usize) {
        // A heading with nothing beneath it, such as a slide's only line, is a passage itself.
        self.first = self.first.or(self.bare.filter(|bare| bare.heading_level >= Some(level)));
        self.cut();
        self.headings.retain(|(above, _)| *above < level);
    }

    fn take(&mut self, line: Line<'a>, piece: &str) {
        if estimate_tokens(&self.body) + estimate_tokens(piece) > MAX_PASSAGE_TOKENS {
            self.cut();
        }
        self.first.get_or_insert(line);
        self.body.extend([piece, "\n"]);
    }

    fn cut(&mut self) {
        let Some(first) = self.first.take() else { return };
        let trail: Vec<&str> = self.headings.iter().map(|(_, text)| clip::head(text, MAX_CONTEXT_CHARS)).collect();
        let header = first.table_header.filter(|header| *header != first.text).unwrap_or_default();
        let (trail, body) = (trail.join(" > "), std::mem::take(&mut self.body));
        let parts = [&trail, clip::head(header, 5 * MAX_CONTEXT_CHARS), body.trim_end()];
        let text = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n");
        let details = json!({"place": first.place.map(|place| place.to_string()), "line": first.number});
        self.passages.push(Passage { text, details, ..Passage::default() });
        self.bare = None;
    }
}
