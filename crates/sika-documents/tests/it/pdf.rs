use proptest::prelude::*;
use sika_documents::{Error, Place};
use sika_samples::{Page, pdf};

use crate::{convert, markdown, seeded};

fn text(heading: &str, lines: &[&str]) -> Page {
    Page::Text(heading.into(), lines.iter().map(|&line| line.into()).collect())
}

fn prose(heading: &str) -> Page {
    text(heading, &["Sales rose in every region during the", "second half of the year, and costs fell", "as well."])
}

#[test]
fn every_page_is_marked_and_tables_stay_tables() {
    let rows = [["Region", "Units", "Share"], ["East", "120", "25%"], ["North", "360", "75%"]];
    let table = Page::Table(rows.map(|row| row.map(String::from).into()).into());
    let document = convert("a.pdf", pdf("年报", &[prose("Summary"), table, prose("Outlook")])).unwrap();
    let place = |part: &str| document.lines().find(|line| line.text.replace(' ', "").contains(part)).unwrap().place;
    assert_eq!(place("#Summary"), Some(Place::Page(1)));
    assert_eq!(place("|East|120|25%|"), Some(Place::Page(2)));
    assert_eq!(place("#Outlook"), Some(Place::Page(3)));
    assert_eq!((document.title.as_deref(), document.warning), (Some("年报"), None));
}

#[test]
fn a_chinese_word_is_whole_across_a_line_break() {
    let page =
        text("年度报告", &["本年度华东地区的情况保持良好，全年销售", "收入持续增长，各项成本均有不同程度的下", "降。"]);
    let markdown = markdown("a.pdf", pdf("", &[page]));
    assert!(markdown.contains("全年销售收入持续增长，各项成本均有不同程度的下降。"), "{markdown}");
}

#[test]
fn a_scan_says_so() {
    assert_eq!(convert("a.pdf", pdf("", &[Page::Scan, Page::Scan])), Err(Error::NoText));
    let mixed = convert("a.pdf", pdf("", &[prose("Summary"), Page::Scan, Page::Scan])).unwrap();
    assert!(mixed.warning.unwrap().contains("pages 2-3 of 3"));
    assert!(mixed.markdown.contains("<!-- Page 3 -->\n\n[This page has no text"), "{}", mixed.markdown);
}

#[test]
fn text_under_and_over_a_picture_is_read() {
    let pages = [Page::RecognisedScan("Invoice number 4711".into()), Page::Poster("Annual meeting in May".into())];
    let markdown = markdown("a.pdf", pdf("", &pages));
    assert!(markdown.contains("Invoice number 4711") && markdown.contains("Annual meeting in May"), "{markdown}");
}

fn placed(pieces: &[(&'static str, usize, usize)], boxes: &[[usize; 4]]) -> String {
    markdown("a.pdf", pdf("", &[Page::Placed(pieces.into(), boxes.into())])).replace("<!-- Page 1 -->\n\n", "")
}

#[test]
fn a_table_needs_no_rules_and_may_be_drawn_by_columns() {
    let mut pieces = [
        ("Item", 72, 700),
        ("Rent", 72, 685),
        ("Refund", 72, 670),
        ("Paid", 200, 700),
        ("900", 204, 685),
        ("Received", 300, 700),
        ("25", 330, 670),
    ];
    let expected = "| Item | Paid | Received |\n| --- | --- | --- |\n| Rent | 900 |  |\n| Refund |  | 25 |\n";
    assert_eq!(placed(&pieces, &[]), expected);
    pieces.sort_by_key(|&(_, x, y)| (1000 - y, x));
    assert_eq!(placed(&pieces, &[]), expected);
}

#[test]
fn an_amount_that_wraps_in_its_cell_stays_one_number() {
    let boxes = [[70, 695, 70, 20], [140, 695, 70, 20], [70, 660, 70, 35], [140, 660, 70, 35]];
    let pieces = [
        ("2023", 75, 700),
        ("2024", 145, 700),
        ("1,234,5", 75, 680),
        ("67.89", 75, 666),
        ("7,654,321.0", 145, 680),
        ("9", 145, 666),
    ];
    assert_eq!(placed(&pieces, &boxes), "| 2023 | 2024 |\n| --- | --- |\n| 1,234,567.89 | 7,654,321.09 |\n");
}

#[test]
fn text_drawn_twice_is_read_once() {
    assert_eq!(placed(&[("Total", 72, 700), ("Total", 72, 700), ("all 11", 101, 700)], &[]), "Total all 11\n");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_layout_loses_or_repeats_a_word(
        spots in prop::collection::btree_set((0..8usize, 0..12usize), 1..60).prop_map(Vec::from_iter).prop_shuffle(),
        boxes in prop::collection::vec((0..8usize, 0..12usize, 1..4usize, 1..4usize), 0..12),
    ) {
        let pieces: Vec<_> = spots.iter().map(|(x, y)| ("word", 50 + 60 * x, 500 + 15 * y)).collect();
        let boxes: Vec<_> = boxes.iter().map(|(x, y, w, h)| [45 + 60 * x, 496 + 15 * y, 60 * w, 15 * h]).collect();
        prop_assert_eq!(placed(&pieces, &boxes).matches("word").count(), spots.len());
    }
}
