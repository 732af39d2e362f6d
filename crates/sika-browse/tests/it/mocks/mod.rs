//! Stand-ins for the providers, with the routes, fields and limits that their documentation and
//! client libraries give. A request that breaks one of those panics the mock.
//!
//! A word in the request picks the reply: `empty`, `limited` (for minutes), `blocked` or `changed`.

mod apis;
mod pages;

use std::ops::Range;

use axum::response::Response;
use serde_json::{Value, json};

use crate::site::{Asked, html, reply};

pub const KEY: &str = "mock-key-5c1d";
const RESULTS: usize = 27;
const BLOCK_PAGE: &str = "<!DOCTYPE html><title>Just a moment...</title><p>Checking your browser</p>";

pub fn answer(provider: &str, asked: &Asked) -> Response {
    let key = match provider {
        "brave" => asked.header("x-subscription-token"),
        "exa" | "serper" => asked.header("x-api-key"),
        "firecrawl" | "jina" | "tavily" => asked.header("authorization").strip_prefix("Bearer ").unwrap_or_default(),
        _ => KEY,
    };
    match provider {
        _ if key != KEY => reply(401, &[], json!({"message": format!("Unauthorized: {key}")}).to_string()),
        _ if says(asked, "limited") => rate_limit(provider),
        "duckduckgo" if says(asked, "blocked") => reply(202, &[], pages::DUCKDUCKGO_CHALLENGE),
        _ if says(asked, "blocked") => html(BLOCK_PAGE),
        _ if says(asked, "changed") => reply(200, &[], r#"{"items": []}"#),
        "arxiv" => pages::arxiv(asked),
        "duckduckgo" => pages::duckduckgo(asked),
        _ => reply(200, &[("content-type", "application/json")], apis::answer(provider, asked).to_string()),
    }
}

fn rate_limit(provider: &str) -> Response {
    let later = [("retry-after", "120")];
    let brave = [("x-ratelimit-limit", "1, 2000"), ("x-ratelimit-remaining", "0, 0"), ("x-ratelimit-reset", "1, 120")];
    match provider {
        "arxiv" => reply(503, &later, "Retry after 120 seconds"),
        "brave" => reply(429, &brave, json!({"type": "ErrorResponse", "error": {"code": "RATE_LIMITED"}}).to_string()),
        "firecrawl" => reply(429, &later, json!({"success": false, "error": "Rate limit exceeded"}).to_string()),
        "jina" => reply(429, &later, json!({"code": 429, "name": "RateLimitTriggeredError"}).to_string()),
        "tavily" => reply(429, &later, json!({"detail": {"error": "Too many requests"}}).to_string()),
        _ => reply(429, &[], "Too Many Requests"),
    }
}

fn says(asked: &Asked, word: &str) -> bool {
    asked.uri.to_string().contains(word) || asked.body.contains(word)
}

/// The numbers of the results on one page.
fn numbers(asked: &Asked, start: usize, count: usize) -> Range<usize> {
    start..(start + count).min(if says(asked, "empty") { 0 } else { RESULTS })
}

fn list(numbers: Range<usize>, item: impl Fn(Parts) -> Value) -> Vec<Value> {
    numbers.map(Parts::of).map(item).collect()
}

pub struct Parts {
    pub title: String,
    pub url: String,
    pub image: String,
    pub text: String,
}

impl Parts {
    pub fn of(number: usize) -> Self {
        Self {
            title: format!("结果 {number}"),
            url: format!("https://site.example/{number}?a=1&b=2"),
            image: format!("https://site.example/{number}.png"),
            text: format!("Tea & cake {number}"),
        }
    }
}
