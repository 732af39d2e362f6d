use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use sika_documents::{Converter, Error, Limits, MAX_BYTES, Source};
use sika_samples::{Cell, Page, pdf, xls};

use crate::{convert, convert_within, seeded};

#[test]
#[cfg(target_os = "linux")]
fn a_conversion_that_balloons_is_stopped() {
    // Each row fills a new column, so the table grows with the square of the file.
    let cells: String = (1..=9000).map(|row| format!(r#"<row><c r="A{row}"/>{}</row>"#, cell_in_column(row))).collect();
    let book = sika_samples::xlsx_of_xml("", &[(r#"name="S""#, &format!("<sheetData>{cells}</sheetData>"))]);
    let limits = Limits { memory_bytes: 32 << 20, ..Limits::default() };
    assert_eq!(convert_within(&Source::new("a.xlsx", book), limits), Err(Error::OutOfMemory(32)));
}

#[cfg(target_os = "linux")]
fn cell_in_column(number: usize) -> String {
    let letters = [number / 676, number / 26 % 26, number % 26].map(|digit| char::from(b'A' + digit as u8));
    format!(r#"<c r="{}{number}"><v>1</v></c>"#, String::from_iter(letters))
}

/// Parsing takes time with the square of the depth: many minutes, for this.
fn endless_page() -> Source {
    Source::new("a.html", "<div>".repeat(2_000_000).into())
}

#[test]
fn a_conversion_that_hangs_is_stopped() {
    let limits = Limits { time: Duration::from_secs(1), ..Limits::default() };
    assert_eq!(convert_within(&endless_page(), limits), Err(Error::OutOfTime(1)));
}

#[tokio::test]
async fn other_work_goes_on_during_a_conversion() {
    let converter = Converter::default();
    tokio::select! {
        biased;
        ended = converter.convert(endless_page()) => panic!("{ended:?}"),
        other = converter.convert(Source::new("a.txt", "text".into())) => assert_eq!(other.unwrap().markdown, "text\n"),
    }
}

#[test]
fn a_huge_file_is_refused_unread() {
    let file = tempfile::tempfile().unwrap();
    file.set_len(MAX_BYTES + 1).unwrap();
    assert_eq!(Source::read("a.pdf", &file).unwrap_err().to_string(), Error::TooLarge.to_string());
}

#[tokio::test]
async fn the_cache_goes_by_content() {
    let converter = Converter::default();
    let convert = async |name, text: &str| converter.convert(Source::new(name, text.into())).await.unwrap();
    let (first, twin) = tokio::join!(convert("a.csv", "a,b"), convert("b.csv", "a,b"));
    assert!(Arc::ptr_eq(&first, &twin) && Arc::ptr_eq(&first, &convert("c.csv", "a,b").await));
    assert!(convert("a.csv", "a,c").await.markdown.starts_with("| a | c |"));
    assert_eq!(convert("a.txt", "a,b").await.markdown, "a,b\n");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_file_that_was_cut_short_says_so_if_anything_is_lost(is_pdf: bool, kept in 0.1..1.0) {
        let rows = (0..300).map(|row| vec![Cell::BuiltIn(row.into(), 0)]).collect();
        let whole = if is_pdf { pdf("", &[Page::Text("Title".into(), vec![])]) } else { xls(&[("S", rows)]) };
        match convert("", &whole[..(whole.len() as f64 * kept) as usize]) {
            Ok(document) => prop_assert!(document.warning.is_some() || document == convert("", whole).unwrap()),
            Err(error) => prop_assert!(matches!(error, Error::Damaged(_)), "{error}"),
        }
    }
}
