//! The citations in a Markdown text. What is in code, and what is marked as unverified already, is none.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::Regex;

use super::MARKS;

static WEB_ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let part = r#"[^\s()<>"'`\\\[\]“”「」（），。；、]"#;
    Regex::new(&format!(r"https?://(?:{part}|\({part}*\))+")).expect("the pattern is valid")
});

#[derive(Clone, Debug, PartialEq)]
pub struct Citation {
    pub form: Form,
    pub url: String,
    pub quote: Option<String>,
    /// Where in the text a mark would go.
    pub end: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// `[^1]: [Title](url) “quote”`
    Footnote,
    /// `[citation:Title](url "quote")`
    Inline,
    /// Any other address on the web.
    Link,
}

pub fn citations(markdown: &str) -> Vec<Citation> {
    if !markdown.contains("](") && !markdown.contains("://") {
        return Vec::new();
    }
    let (mut found, mut done) = (Vec::new(), 0);
    for (event, range) in Parser::new_ext(markdown, Options::ENABLE_FOOTNOTES).into_offset_iter() {
        match event {
            _ if range.start < done => {}
            Event::Start(Tag::CodeBlock(_) | Tag::Image { .. }) => done = range.end,
            Event::Start(Tag::FootnoteDefinition(_)) => {
                done = range.end;
                found.extend(footnote(markdown, range));
            }
            Event::Start(Tag::Link { dest_url, title, .. }) => {
                done = range.end;
                let (url, end) = (dest_url.to_string(), range.end);
                if markdown[range].starts_with("[citation:") {
                    let quote = Some(title.to_string()).filter(|quote| !quote.trim().is_empty());
                    found.push(Citation { form: Form::Inline, url, quote, end });
                } else if url.starts_with("http://") || url.starts_with("https://") {
                    found.push(Citation { form: Form::Link, url, quote: None, end });
                }
            }
            // The parser may cut an address into several texts, so it is read from the source.
            Event::Text(_) if markdown[range.clone()].contains("://") => {
                let starts = |(at, _): &(usize, &str)| range.start + at < range.end;
                let word_end =
                    markdown[range.end..].find(char::is_whitespace).map_or(markdown.len(), |n| range.end + n);
                for (at, url) in web_addresses(&markdown[range.start..word_end]).take_while(starts) {
                    done = range.start + at + url.len();
                    found.push(Citation { form: Form::Link, url: url.into(), quote: None, end: done });
                }
            }
            _ => {}
        }
    }
    let is_marked = |citation: &Citation| {
        let (before, after) = markdown.split_at(citation.end);
        MARKS.iter().any(|mark| before.ends_with(mark) || after.trim_start_matches(' ').starts_with(mark))
    };
    found.retain(|citation| !is_marked(citation));
    found
}

/// Its source is its first link, and its quote is whatever stands in quotation marks after that.
fn footnote(markdown: &str, range: Range<usize>) -> Option<Citation> {
    let whole = markdown[range.clone()].trim_end();
    let body = whole.split_once("]:")?.1.trim_start();
    let link = Parser::new(body).into_offset_iter().find_map(|(event, range)| match event {
        Event::Start(Tag::Link { dest_url, .. }) => Some((dest_url.to_string(), range.end)),
        _ => None,
    });
    let (url, end) = link.or_else(|| web_addresses(body).next().map(|(at, url)| (url.into(), at + url.len())))?;
    let quoted = body[end..].split_once(['“', '"', '「', '『']).map(|(_, rest)| rest);
    let quote = quoted.map(|rest| rest.rsplit_once(['”', '"', '」', '』']).map_or(rest, |(quote, _)| quote).into());
    let is_source = quote.is_some() || url.contains(':') || url.starts_with(sika_sandbox::UPLOADS);
    is_source.then_some(Citation { form: Form::Footnote, url, quote, end: range.start + whole.len() })
}

/// Each with where it starts.
pub fn web_addresses(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let stops = ['.', ',', ';', ':', '!', '?', '*'];
    WEB_ADDRESS.find_iter(text).map(move |found| (found.start(), found.as_str().trim_end_matches(stops)))
}
