//! The providers that answer in HTML or XML.

use axum::response::Response;
use serde_json::json;
use url::form_urlencoded::byte_serialize;

use super::{Parts, RESULTS, list, numbers, says};
use crate::site::{Asked, html, reply};

pub const DUCKDUCKGO_CHALLENGE: &str =
    r#"<form id="challenge-form"><div class="anomaly-modal__title">Bots</div></form>"#;
const TOKEN: &str = "4-2178";

pub fn duckduckgo(asked: &Asked) -> Response {
    match asked.route() {
        ("POST", "/html/") => html(results_page(asked)),
        ("GET", "/") => html(format!(r#"<script>vqd="{TOKEN}";</script>"#)),
        ("GET", "/i.js") if asked.field("vqd") == TOKEN && !asked.header("referer").is_empty() => {
            let results =
                list(numbers(asked, 0, 100), |it| json!({"title": it.title, "url": it.url, "image": it.image}));
            reply(200, &[], json!({"results": results}).to_string())
        }
        _ => reply(403, &[], ""),
    }
}

fn results_page(asked: &Asked) -> String {
    let start = asked.number("s", 0);
    assert!(start == 0 || asked.field("vqd") == TOKEN, "a later page needs the token");
    let result = |kind: &str, link: &str, it: &Parts| {
        let (title, text) = (&it.title, it.text.replace("& cake", "&amp; <b>cake</b>"));
        format!(
            r#"<div class="result {kind}"><h2><a class="result__a" href="{link}">{title}</a></h2><a class="result__snippet">{text}</a></div>"#
        )
    };
    let form = |label: &str, start: usize| {
        let fields = [("q", asked.field("q")), ("s", start.to_string()), ("vqd", TOKEN.into())];
        let fields =
            fields.map(|(name, value)| format!(r#"<input type="hidden" name="{name}" value="{value}">"#)).concat();
        format!(
            r#"<div class="nav-link"><form action="/html/"><input type="submit" value="{label}">{fields}</form></div>"#
        )
    };
    let numbers = numbers(asked, start, 10);
    if numbers.is_empty() {
        return r#"<div class="result result--no-result"><div class="no-results">No  results.</div></div>"#.into();
    }
    let mut page = result("result--ad", "https://duckduckgo.com/y.js?ad_domain=shop.example", &Parts::of(99));
    for (number, it) in numbers.clone().map(|number| (number, Parts::of(number))) {
        // Links come both ways: as they are, and by way of a redirect.
        let wrapped =
            format!("//duckduckgo.com/l/?uddg={}&amp;rut=ab", byte_serialize(it.url.as_bytes()).collect::<String>());
        page += &result("web-result", if number % 2 == 0 { &wrapped } else { &it.url }, &it);
    }
    page.extend((start > 0).then(|| form("Previous", start - 10)));
    page.extend((numbers.end < RESULTS).then(|| form("Next", numbers.end)));
    page
}

/// Its pages are at times shorter than was asked.
pub fn arxiv(asked: &Asked) -> Response {
    assert_eq!(asked.route(), ("GET", "/api/query"));
    let entry = |it: Parts| {
        let authors = ["A", "B", "C", "D"].map(|name| format!("<author><name>{name}</name></author>")).concat();
        let (url, title, text) = (it.url.replace("https", "http"), it.title.replace(' ', "\n  "), it.text);
        format!("<entry><id>{url}</id><title>{title}</title><summary> {text} </summary>{authors}</entry>")
            .replace('&', "&amp;")
    };
    let mut entries: String = numbers(asked, asked.number("start", 0), asked.number("max_results", 10).min(15))
        .map(Parts::of)
        .map(entry)
        .collect();
    if says(asked, "malformed") {
        entries =
            "<entry><id>http://arxiv.org/api/errors#bad</id><title>Error</title><summary>bad query</summary></entry>"
                .into();
    }
    let total = numbers(asked, 0, RESULTS).len();
    let spaces = r#"xmlns="http://www.w3.org/2005/Atom" xmlns:opensearch="http://a9.com/-/spec/opensearch/1.1/""#;
    let total = format!("<opensearch:totalResults>{total}</opensearch:totalResults>");
    reply(200, &[], format!(r#"<?xml version="1.0" encoding="UTF-8"?><feed {spaces}>{total}{entries}</feed>"#))
}
