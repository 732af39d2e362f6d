use serde_json::json;
use sika_samples::{Cell, Page, docx, paragraph, pdf, xlsx};

use crate::fixture::Fixture;
use crate::reading::with_pages_of;

fn chapter(number: usize) -> Page {
    Page::Text(
        format!("Chapter {number}"),
        (0..12).map(|line| format!("Some words about item {number}x{line} and")).collect(),
    )
}

#[tokio::test]
async fn a_long_document_opens_with_an_outline_whose_lines_can_be_read() {
    let (fixture, original) = (with_pages_of(2000), pdf("", &(1..=6).map(chapter).collect::<Vec<_>>()));
    fixture.put("report.pdf", &original);
    let start = fixture.ok("read_file", json!({"path": "report.pdf"})).await;
    assert!(start.starts_with("[Outline") && start.contains("Continue with start_line="), "{start}");
    let entry = start.lines().find_map(|line| line.strip_suffix(": # Chapter 5 (page 5)")).expect(&start);
    let line: u64 = entry.parse().unwrap();
    let read = fixture.ok("read_file", json!({"path": "report.pdf", "start_line": line})).await;
    assert!(read.starts_with(&format!("[Line {line} is in page 5]\n# Chapter 5\n")), "{read}");
    let found = fixture.ok("grep", json!({"pattern": "chapter 5", "path": "."})).await;
    assert_eq!(found, format!("/mnt/user-data/workspace/report.pdf:{line}: [page 5] # Chapter 5\n"));
    assert_eq!(fixture.get("report.pdf"), original);
    assert_eq!(std::fs::read_dir(fixture.on_host("")).unwrap().count(), 1);
}

#[tokio::test]
async fn bold_lines_make_an_outline_where_no_heading_is_styled_as_one() {
    let fixture = with_pages_of(400);
    let section = |title| {
        format!(
            "<w:p><w:r><w:rPr><w:b/></w:rPr><w:t>{title}</w:t></w:r></w:p>{}",
            paragraph("Normal", &"文".repeat(300))
        )
    };
    fixture.put("a.docx", docx(&["总则", "付款"].map(section).concat()));
    let start = fixture.ok("read_file", json!({"path": "a.docx"})).await;
    assert!(start.starts_with("[Outline, by start_line]\n1: **总则**\n5: **付款**\n[End of outline]"), "{start}");
}

#[tokio::test]
async fn a_later_page_of_a_sheet_names_its_columns() {
    let fixture = Fixture::new();
    let mut rows = vec![vec![Cell::Text("日期".into()), Cell::Text("占比".into())]];
    rows.extend((0..3).map(|day| vec![Cell::BuiltIn(45306.0 + f64::from(day), 14), Cell::BuiltIn(0.25, 9)]));
    fixture.put("a.xlsx", xlsx(&[("销售", rows)]));
    let expected = "[Line 7 is in sheet 销售 under the header | 日期 | 占比 |]\n| 2024-01-17 | 25% |\n\
        [Read as Markdown, 7 lines in all]";
    assert_eq!(fixture.ok("read_file", json!({"path": "a.xlsx", "start_line": 7})).await, expected);
}

#[tokio::test]
async fn a_changed_document_is_read_anew() {
    let fixture = Fixture::new();
    for text in ["first", "other"] {
        fixture.put("a.docx", docx(&paragraph("Normal", text)));
        assert!(fixture.ok("read_file", json!({"path": "a.docx"})).await.starts_with(text));
    }
}

#[tokio::test]
async fn a_search_sees_through_emphasis_and_says_what_it_could_not_read() {
    let fixture = Fixture::new();
    fixture.put("a.docx", docx("<w:p><w:r><w:t>销售</w:t></w:r><w:r><w:rPr><w:b/></w:rPr><w:t>收入</w:t></w:r></w:p>"));
    fixture.put("cut.pdf", "%PDF-1.4\n1 0 obj");
    fixture.put("mixed.pdf", pdf("", &[chapter(1), Page::Scan]));
    fixture.put("scan.pdf", pdf("", &[Page::Scan]));
    let expected = "/mnt/user-data/workspace/a.docx:1: 销售收入\n\
        [Passed over documents that cannot be read (read_file says why): cut.pdf]\n\
        [Passed over scans and other documents without text: scan.pdf]\n\
        [Passed over the unreadable pages of: mixed.pdf]";
    assert_eq!(fixture.ok("grep", json!({"pattern": "销售收入", "path": "."})).await, expected);
    fixture.fails("read_file", json!({"path": "cut.pdf"}), "damaged").await;
    fixture.fails("read_file", json!({"path": "scan.pdf"}), "takes OCR").await;
    assert!(fixture.ok("read_file", json!({"path": "mixed.pdf"})).await.contains("page 2 of 2"));
}

#[tokio::test]
async fn an_uploaded_page_is_read_as_markdown_and_the_agents_own_as_source() {
    let (fixture, page) = (Fixture::new(), "<h1>Title</h1>");
    for (path, by_default) in [("../uploads/a.html", "# Title"), ("a.html", page)] {
        fixture.put(path, page);
        for (raw, expected) in [(None, by_default), (Some(true), page), (Some(false), "# Title")] {
            assert!(fixture.ok("read_file", json!({"path": path, "raw": raw})).await.starts_with(expected));
        }
    }
    let found = fixture.ok("grep", json!({"pattern": "h1", "path": "../uploads"})).await;
    assert_eq!(found, "No matches\n[Passed over the tags and scripts of: a.html]");
}
