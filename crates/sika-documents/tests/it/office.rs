use sika_documents::Error;
use sika_samples::{commented_docx, docx, epub, ole, paragraph, pptx, zip};

use crate::{convert, markdown};

#[test]
fn word_keeps_headings_and_tables_whatever_the_file_is_called() {
    let row = |cells: [&str; 2]| {
        format!("<w:tr>{}</w:tr>", cells.map(|it| format!("<w:tc>{}</w:tc>", paragraph("Normal", it))).concat())
    };
    let table = format!("<w:tbl>{}{}{}</w:tbl>", row(["地区", "收入"]), row(["华东", "120"]), row(["华北", "80"]));
    let file = docx(&(paragraph("Heading1", "年报") + &table));
    for name in ["a.docx", "A.DOC", "download", "a.pdf"] {
        let document = convert(name, &*file).unwrap();
        assert_eq!(document.markdown, "# 年报\n\n| 地区 | 收入 |\n| --- | --- |\n| 华东 | 120 |\n| 华北 | 80 |\n");
        assert_eq!(document.title.as_deref(), Some("年报"));
    }
}

#[test]
fn comments_follow_the_body() {
    let comment = format!(r#"<w:comment w:id="1" w:author="法务">{}</w:comment>"#, paragraph("Normal", "期限太短"));
    assert_eq!(
        markdown("a.docx", commented_docx(&paragraph("Normal", "三日内付款"), &comment)),
        "三日内付款\n\nComment by 法务: 期限太短\n"
    );
}

#[test]
fn slides_are_numbered_as_shown_with_blank_ones_counted() {
    let slides = [("计划", "First"), ("", ""), ("Costs", "Third")].map(|(title, text)| (title.into(), text.into()));
    let expected =
        "<!-- Slide 1 -->\n\n## 计划\n\nFirst\n\n<!-- Slide 2 -->\n\n<!-- Slide 3 -->\n\n## Costs\n\nThird\n";
    assert_eq!(markdown("a.pptx", pptx(&slides)), expected);
}

#[test]
fn a_book_is_read_in_order() {
    let chapters = ["<h2>一</h2><p>开始</p>".into(), "<h2>二</h2><p>结束</p>".into()];
    assert_eq!(markdown("a.epub", epub("书", &chapters)), "# 书\n\n## 一\n\n开始\n\n## 二\n\n结束\n");
}

#[test]
fn what_cannot_be_read_says_why() {
    let whole = docx(&paragraph("Normal", "text"));
    assert!(matches!(convert("a.docx", &whole[..whole.len() / 2]), Err(Error::Damaged(_))));
    assert_eq!(convert("a.docx", docx("")), Err(Error::NoText));
    assert_eq!(convert("a.pptx", pptx(&[Default::default()])), Err(Error::NoText));
    assert_eq!(convert("a.xlsx", ole("EncryptedPackage", b"secret")), Err(Error::Encrypted));
    assert_eq!(convert("a.zip", zip([("a.txt".into(), "text".into())])), Err(Error::Unsupported));
}
