use sika_documents::{Error, Limits, Source, html_to_markdown};

use crate::{convert, convert_within, markdown};

#[test]
fn a_page_loses_its_code_and_keeps_its_links() {
    let page = r#"<title> A  page </title><style>p {}</style><script>run()</script><h1>Top</h1>
        <p>See <a href="../b (1)">this</a>, <a href="javascript:run()">that</a> and <img alt="a chart" src="c.png">
        <img alt="logo" src="data:image/png;base64,AAAA"> at 10<sup>2</sup> <s>20</s>.</p>"#;
    let document = html_to_markdown(page, Some("https://example.com/a/page")).unwrap();
    let text = "See [this](https://example.com/b%20%281%29), that and ![a chart](https://example.com/a/c.png) logo";
    assert_eq!(document.markdown, format!("# Top\n\n{text} at 10<sup>2</sup> ~~20~~."));
    assert_eq!(document.title.as_deref(), Some("A page"));
}

#[test]
fn spanning_cells_keep_the_others_in_their_columns() {
    let page = "<table><tr><td>Region<td>Year<td>Sales<tr><td rowspan=2>East<td>2023<td>1|2<tr><td>2024<td>3<br>4\
        <tr><td colspan=2>Total<td>10</table>";
    let rows = "| East | 2023 | 1\\|2 |\n|  | 2024 | 3<br>4 |\n| Total |  | 10 |\n";
    let expected = format!("| Region | Year | Sales |\n| --- | --- | --- |\n{rows}");
    assert_eq!(markdown("a.html", page), expected);
    assert_eq!(markdown("export.xls", page), expected);
    assert_eq!(markdown("a.html", format!("<table><tr><td>Menu<td>{page}</table>")), format!("Menu\n\n{expected}"));
}

#[test]
fn a_declared_encoding_settles_a_short_page_unless_it_is_stale() {
    let page = "<meta charset=gb2312><p>收入</p>";
    assert_eq!(markdown("a.html", encoding_rs::GBK.encode(page).0), "收入\n");
    assert_eq!(markdown("a.html", page), "收入\n");
    let served =
        Source::new("", encoding_rs::BIG5.encode("<p>收入</p>").0.into()).media_type("text/html; charset=Big5");
    assert_eq!(convert_within(&served, Limits::default()).unwrap().markdown, "收入\n");
}

#[test]
fn endless_nesting_is_refused() {
    assert_eq!(markdown("a.html", "<div>".repeat(400) + "deep"), "deep\n");
    assert!(matches!(convert("a.html", "<div>".repeat(2000) + "deep"), Err(Error::TooComplex(_))));
}
