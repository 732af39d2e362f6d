//! The providers that answer in JSON.

use serde_json::{Value, json};

use super::{RESULTS, list, numbers, says};
use crate::site::Asked;

pub fn answer(provider: &str, asked: &Asked) -> Value {
    match (provider, asked.route()) {
        ("brave", ("GET", "/res/v1/web/search")) => brave(asked),
        ("brave", ("GET", "/res/v1/images/search")) => brave_images(asked),
        ("exa", ("POST", "/search")) => exa(asked),
        ("exa", ("POST", "/contents")) => exa_contents(asked),
        ("firecrawl", ("POST", "/v2/search")) => firecrawl(asked),
        ("firecrawl", ("POST", "/v2/scrape")) => firecrawl_scrape(asked),
        ("jina", ("POST", "/")) => jina(asked),
        ("searxng", ("GET", "/search")) => searxng(asked),
        ("serper", ("POST", "/search" | "/images")) => serper(asked),
        ("tavily", ("POST", "/search")) => tavily(asked),
        ("tavily", ("POST", "/extract")) => tavily_extract(asked),
        other => panic!("no such route: {other:?}"),
    }
}

fn brave(asked: &Asked) -> Value {
    let (count, offset) = (asked.number("count", 20), asked.number("offset", 0));
    assert!(count <= 20 && offset <= 9 && asked.field("text_decorations") == "false");
    let numbers = numbers(asked, offset * count, count);
    let query = json!({"original": asked.field("q"), "more_results_available": numbers.end < RESULTS});
    let results =
        list(numbers, |it| json!({"title": it.title, "url": it.url, "description": it.text.replace('&', "&amp;")}));
    if results.is_empty() {
        return json!({"type": "search", "query": query});
    }
    json!({"type": "search", "query": query, "web": {"type": "search", "results": results}})
}

fn brave_images(asked: &Asked) -> Value {
    assert!(matches!(&*asked.field("safesearch"), "" | "off" | "strict"));
    let numbers = numbers(asked, 0, asked.number("count", 50));
    json!({"type": "images", "results": list(numbers, |it| json!({"title": it.title, "url": it.url, "properties": {"url": it.image}}))})
}

fn exa(asked: &Asked) -> Value {
    assert!(asked.json()["query"].is_string() && asked.json()["contents"]["highlights"].is_object());
    let numbers = numbers(asked, 0, asked.number("numResults", 10));
    let date = "2025-03-04T01:36:32.547Z";
    json!({"results": list(numbers, |it| json!({"title": it.title, "url": it.url, "publishedDate": date, "highlights": [it.text]}))})
}

fn firecrawl(asked: &Asked) -> Value {
    let numbers = numbers(asked, 0, asked.number("limit", 5));
    let data = match asked.json()["sources"][0]["type"].as_str().unwrap() {
        _ if numbers.is_empty() => json!({}),
        "images" => {
            json!({"images": list(numbers, |it| json!({"title": it.title, "url": it.url, "imageUrl": it.image}))})
        }
        _ => json!({"web": list(numbers, |it| json!({"title": it.title, "url": it.url, "description": it.text}))}),
    };
    json!({"success": true, "data": data})
}

fn searxng(asked: &Asked) -> Value {
    assert_eq!(asked.field("format"), "json");
    let results = list(numbers(asked, (asked.number("pageno", 1) - 1) * 12, 12), |it| {
        let image = if asked.field("categories") == "images" { it.image.replace("https:", "") } else { String::new() };
        json!({"title": it.title, "url": it.url, "content": it.text, "img_src": image, "publishedDate": null})
    });
    let failed = if says(asked, "suspended") { json!([["google", "Suspended: CAPTCHA"]]) } else { json!([]) };
    json!({"query": asked.field("q"), "results": results, "unresponsive_engines": failed})
}

fn serper(asked: &Asked) -> Value {
    let count = asked.number("num", 10);
    let (numbers, parameters) =
        (numbers(asked, (asked.number("page", 1) - 1) * count, count), json!({"q": asked.field("q")}));
    if asked.uri.path() == "/images" {
        let images = list(numbers, |it| json!({"title": it.title, "link": it.url, "imageUrl": it.image}));
        return json!({"searchParameters": parameters, "images": images});
    }
    json!({"searchParameters": parameters, "organic": list(numbers, |it| json!({"title": it.title, "link": it.url, "snippet": it.text}))})
}

fn tavily(asked: &Asked) -> Value {
    assert!(
        asked.number("max_results", 5) <= 20
            && asked.json().as_object().unwrap().values().all(|field| !field.is_null())
    );
    let images = numbers(asked, 0, if asked.json()["include_images"] == true { 5 } else { 0 });
    let results = numbers(asked, 0, asked.number("max_results", 5));
    json!({
        "images": list(images, |it| json!({"url": it.image, "description": it.title})),
        "results": list(results, |it| json!({"title": it.title, "url": it.url, "content": it.text, "score": 0.8})),
    })
}

/// What the site behind a reading service says: it may be `empty`, `gone` or `guarded`.
fn site_text(asked: &Asked) -> String {
    match () {
        () if says(asked, "empty") => String::new(),
        () if says(asked, "guarded") => "Verify you are human by completing the action below.".into(),
        () => (0..1000).map(|number| format!("Paragraph {number}.\n\n")).collect(),
    }
}

fn exa_contents(asked: &Asked) -> Value {
    let url = &asked.json()["urls"][0];
    assert!(url.is_string() && asked.json()["text"] == true);
    if says(asked, "gone") {
        let error = json!({"tag": "CRAWL_NOT_FOUND", "httpStatusCode": 404});
        return json!({"results": [], "statuses": [{"id": url, "status": "error", "error": error}]});
    }
    json!({"results": [{"url": url, "title": "Report", "text": site_text(asked)}], "statuses": [{"id": url, "status": "success"}]})
}

fn firecrawl_scrape(asked: &Asked) -> Value {
    assert_eq!(asked.json()["formats"], json!(["markdown"]));
    let status = if says(asked, "gone") { 404 } else { 200 };
    let metadata = json!({"title": "Report", "sourceURL": asked.field("url"), "statusCode": status});
    json!({"success": true, "data": {"markdown": site_text(asked), "metadata": metadata}})
}

fn jina(asked: &Asked) -> Value {
    assert_eq!(asked.header("accept"), "application/json");
    if says(asked, "unwell") {
        return json!({"code": 200, "data": {"title": "Oops", "content": "Try later.", "httpStatus": 502}});
    }
    let warning = says(asked, "gone").then_some("Target URL returned error 404: Not Found");
    json!({"code": 200, "data": {"title": "Report", "url": asked.field("url"), "content": site_text(asked), "warning": warning}})
}

fn tavily_extract(asked: &Asked) -> Value {
    let url = &asked.json()["urls"][0];
    if says(asked, "gone") {
        return json!({"results": [], "failed_results": [{"url": url, "error": "404 page not found"}]});
    }
    json!({"results": [{"url": url, "title": "Report", "raw_content": site_text(asked)}], "failed_results": []})
}
