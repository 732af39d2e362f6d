//! What is kept of a page, and of the other things that an address may lead to.

use serde_json::json;
use sika_samples::{Page, pdf};

use crate::fixture::Web;
use crate::site::{Site, html, reply};

const PROSE: &str =
    "Green tea is steamed soon after picking, which stops the leaves from turning brown, and is then dried.";

fn article() -> String {
    let prose = format!("<p>{PROSE}</p>").repeat(4);
    format!(
        r##"<title>Making tea</title><meta property="article:published_time" content="2024-05-06">
        <nav><a href="/shop">Shop</a></nav>
        <article class="newsletter-post"><div class="breadcrumb">Home, Guides</div>{prose}
          <figure><img src="leaf.png"><figcaption>A stock photo</figcaption></figure>
          <h2><a class="header" href="#steps">Steps</a></h2><p>See <a href="../water">water</a> first. {PROSE}</p>
          <pre><code>steep(3) <span class="comment">// minutes</span></code></pre>
          <figure><figcaption>Table 1: Heat</figcaption>
            <table><tr><th>Tea</th><th>°C</th></tr><tr><td>Sencha</td><td class="timestamp">70</td></tr></table></figure>
        </article><div id="comments"><p>First!</p></div><footer>All rights reserved</footer>"##
    )
}

#[tokio::test]
async fn the_main_text_keeps_its_structure_and_loses_its_surroundings() {
    let site = Site::new(|_| html(article())).await;
    let (web, url) = (Web::reading(&site), site.url("/guides/tea/green"));
    let main = web.fetch(&url).await;
    let link = format!("[water]({})", site.url("/guides/water"));
    for kept in
        ["Title: Making tea", "2024-05-06", "## Steps", &link, "steep(3) // minutes", "Table 1", "| Sencha | 70 |"]
    {
        assert!(main.contains(kept), "{kept} is not in {main}");
    }
    let whole = web.text("web_fetch", json!({"url": url.as_str(), "whole_page": true})).await;
    for dropped in ["Shop", "Guides", "stock photo", "First!", "All rights"] {
        assert!(!main.contains(dropped) && whole.contains(dropped), "{dropped}: {main}");
    }
    assert!(main.ends_with("whole_page=true.") && !whole.contains("whole_page"));
}

#[tokio::test]
async fn a_page_without_main_text_is_given_whole() {
    let site = Site::new(|_| html("<nav><a href=a>Prices</a></nav><footer>Open 9 to 5</footer>")).await;
    let shown = Web::reading(&site).fetch(site.url("/")).await;
    assert!(shown.contains("[Prices]") && shown.contains("Open 9 to 5"), "{shown}");
}

#[tokio::test]
async fn other_encodings_and_formats_are_read() {
    let site = Site::new(|asked| match asked.uri.path() {
        "/gbk" => reply(200, &[("content-type", "text/html")], *b"<meta charset=gb2312><p>\xc2\xcc\xb2\xe8</p>"),
        "/big5" => reply(200, &[("content-type", "text/html; charset=Big5")], *b"<p>\xba\xf1\xaf\xf9</p>"),
        "/data" => reply(200, &[("content-type", "application/json")], r#"{"tea": "<b>"}"#),
        "/source.html" => reply(200, &[("content-type", "text/plain")], "<html><b>raw</b>"),
        _ => reply(200, &[("content-type", "text/csv")], "tea,price\nsencha,4\n"),
    })
    .await;
    let web = Web::reading(&site);
    for (path, text) in [
        ("/gbk", "绿茶"),
        ("/big5", "綠茶"),
        ("/data", r#"{"tea": "<b>"}"#),
        ("/source.html", "<b>raw</b>"),
        ("/t", "| sencha | 4 |"),
    ] {
        let shown = web.fetch(site.url(path)).await;
        assert!(shown.contains(text), "{shown}");
    }
}

#[tokio::test]
async fn each_part_of_a_pdf_says_which_page_it_starts_on() {
    let page = |page| {
        let lines = (0..30).map(|line| format!("Sheet {page} line {line} tells how the leaves are picked and dried."));
        Page::Text(format!("Harvest {page}"), lines.collect())
    };
    let file = pdf("Tea", &(1..=8).map(page).collect::<Vec<_>>());
    let site = Site::new(move |_| reply(200, &[("content-type", "application/octet-stream")], file.clone())).await;
    let shown = Web::reading(&site).text("web_fetch", json!({"url": site.url("/download").as_str(), "part": 2})).await;
    let (heading, text) = shown.split_once("\n\n").unwrap();
    let number = text.split_once("Sheet ").unwrap().1.split_once(' ').unwrap().0;
    assert!(heading.contains("Title: Tea") && text.starts_with(&format!("<!-- Page {number} -->")), "{shown}");
    assert!(number != "1" && text.contains("Sheet 8 line 29"), "{shown}");
}
