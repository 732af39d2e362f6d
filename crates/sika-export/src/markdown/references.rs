//! Numbers the sources in the order in which they are first cited.

use std::collections::HashMap;

use crate::document::{Block, Span, Text};

#[derive(Default)]
pub struct References {
    numbers: HashMap<String, usize>,
    entries: HashMap<String, Text>,
    /// In the order of the source, so that those never cited are kept too.
    defined: Vec<String>,
}

impl References {
    pub fn cite(&mut self, label: &str) -> usize {
        let next = self.numbers.len() + 1;
        *self.numbers.entry(label.to_lowercase()).or_insert(next)
    }

    pub fn define(&mut self, label: &str, entry: Text) {
        self.entries.entry(label.to_lowercase()).or_insert(entry);
        self.defined.push(label.into());
    }

    /// Puts the list at the end, under a heading of its own unless the source ends in one.
    pub fn append_to(mut self, blocks: &mut Vec<Block>, is_chinese: bool) {
        for label in std::mem::take(&mut self.defined) {
            self.cite(&label);
        }
        let mut numbered: Vec<_> = self.numbers.into_iter().collect();
        numbered.sort_by_key(|(_, number)| *number);
        if numbered.is_empty() {
            return;
        }
        while blocks.pop_if(|block| matches!(block, Block::Rule)).is_some() {}
        if !matches!(blocks.last(), Some(Block::Heading(..))) {
            blocks.push(Block::Heading(1, vec![Span::words(if is_chinese { "参考文献" } else { "References" })]));
        }
        for (label, number) in numbered {
            blocks.push(Block::Reference(number, with_addresses(self.entries.remove(&label).unwrap_or_default())));
        }
    }
}

/// Paper cannot be clicked, so an entry spells out the address that it links to.
fn with_addresses(mut entry: Text) -> Text {
    let shown = crate::document::plain(&entry);
    if let Some(link) = entry.iter().find_map(|span| span.link.clone()).filter(|_| !shown.contains("://")) {
        entry.iter_mut().filter(|span| span.link.as_ref() == Some(&link)).for_each(|span| span.link = None);
        let readable = percent_encoding::percent_decode_str(&link).decode_utf8_lossy().replace(char::is_control, "");
        entry.extend([Span::words(" "), Span { link: Some(link), ..Span::words(readable) }]);
    }
    entry
}
