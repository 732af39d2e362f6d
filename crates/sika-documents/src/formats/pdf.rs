//! PDF, page by page, so that every page has its mark and none is missing without a word.

use std::collections::{HashMap, HashSet};

use pdf_inspector::extractor::extract_text_with_positions_mem_pages;
use pdf_inspector::{
    MarkdownOptions, OCR_REASON_INVISIBLE_TEXT_LAYER, OCR_REASON_SUSPECTED_GARBLED_TEXT, PageMarkdown, PdfError,
    TextItem, extract_pages_markdown_mem, to_markdown_from_items,
};

use super::{one_line, ranges};
use crate::{Document, Error, Place};

const NO_TEXT: &str = "[This page has no text that can be read: it is blank, a scan or a picture.]";

pub fn convert(bytes: &[u8]) -> Result<Document, Error> {
    let mut pages = extract_pages_markdown_mem(bytes, None).map_err(failed)?.pages;
    if pages.is_empty() {
        return Err(Error::damaged("it has no pages"));
    }
    add_text_over_pictures(bytes, &mut pages);
    add_text_under_scans(bytes, &mut pages);

    let (mut markdown, mut unread) = (String::new(), Vec::new());
    for (page, number) in pages.iter().zip(1..) {
        let text = Some(page.markdown.trim()).filter(|text| !text.is_empty());
        unread.extend(text.is_none().then_some(number));
        markdown.extend([&Place::Page(number).mark(), "\n\n", text.unwrap_or(NO_TEXT), "\n\n"]);
    }
    if unread.len() == pages.len() {
        return Err(Error::NoText);
    }
    let warning = (!unread.is_empty()).then(|| {
        let (plural, list) = (if unread.len() > 1 { "s" } else { "" }, ranges(&unread, |page| page.to_string()));
        format!("No text could be read on page{plural} {list} of {}. Reading a scan takes OCR", pages.len())
    });
    let title = lopdf::Document::load_metadata_mem(bytes).ok().and_then(|metadata| metadata.title);
    Ok(Document { markdown, title: title.as_deref().map(one_line), warning })
}

fn failed(error: PdfError) -> Error {
    if matches!(error, PdfError::Encrypted) { Error::Encrypted } else { Error::damaged(error) }
}

/// The library withholds all of a page that is mostly a picture, as slides and covers often are.
fn add_text_over_pictures(bytes: &[u8], pages: &mut [PageMarkdown]) {
    let withheld = pages.iter().filter(|page| page.needs_ocr && !has_reason(page, OCR_REASON_SUSPECTED_GARBLED_TEXT));
    let numbers: HashSet<u32> = withheld.map(|page| page.page + 1).collect();
    if numbers.is_empty() {
        return;
    }
    let mut items: HashMap<u32, Vec<TextItem>> = HashMap::new();
    for item in extract_text_with_positions_mem_pages(bytes, Some(&numbers)).unwrap_or_default() {
        items.entry(item.page).or_default().push(item);
    }
    for page in pages {
        if let Some(items) = items.remove(&(page.page + 1)) {
            page.markdown = to_markdown_from_items(items, MarkdownOptions::default());
        }
    }
}

/// A scan that has been through OCR carries its text in an invisible layer.
fn add_text_under_scans(bytes: &[u8], pages: &mut [PageMarkdown]) {
    let mut scans = pages.iter_mut().filter(|page| has_reason(page, OCR_REASON_INVISIBLE_TEXT_LAYER)).peekable();
    let Some(Ok(pdf)) = scans.peek().map(|_| lopdf::Document::load_mem(bytes)) else { return };
    for page in scans {
        page.markdown = pdf.extract_text(&[page.page + 1]).unwrap_or_default();
    }
}

fn has_reason(page: &PageMarkdown, reason: &str) -> bool {
    page.ocr_reason.as_deref() == Some(reason)
}
