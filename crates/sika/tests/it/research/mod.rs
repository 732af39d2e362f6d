//! Research and checked citations. One server on loopback plays the search provider, the web and the voice.
#![allow(clippy::unwrap_used)]

mod checker;
mod lead;
mod workflow;

use axum::http::StatusCode;
use axum::response::Html;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use sika_testkit::{Home, ScriptedModel, Server, Turn};

const HARVEST: &str = "<title>Harvest 2025</title><article><p>The <b>spring harvest</b> rose by 12.5% to 4,800 tonnes, \
    the <a href='/ministry'>farm ministry</a> said on Monday.</p><p>A long-running drought made a record impossible.</p></article>";
const PRICES: &str = "<meta charset=utf-8><title>龙井价格</title><article><p>今年明前龙井的收购价为每斤3200元，比去年下降5%。</p></article>";

struct World {
    model: ScriptedModel,
    home: Home,
    origin: String,
}

impl World {
    async fn new() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let origin = format!("http://{host}");
        let hits = ["harvest", "prices", "down", "unread"]
            .map(|page| json!({"title": page, "url": format!("{origin}/{page}")}));
        let routes = Router::new()
            .route("/search", get(Json(json!({"results": hits}))))
            .route("/harvest", get(Html(HARVEST)))
            .route("/prices", get(Html(PRICES)))
            .route("/down", get((StatusCode::SERVICE_UNAVAILABLE, Html("<p>Exports doubled last year.</p>"))))
            .route("/v1/audio/speech", post(silence()));
        tokio::spawn(axum::serve(listener, routes).into_future());
        let model = ScriptedModel::start().await;
        let home = Home::new(&model).with_config(json!({
            "web": {"search": [{"provider": "searxng", "base_url": origin}], "fetch": "direct", "allow_private_hosts": [host]},
            "speech": {"provider": "openai", "base_url": format!("{origin}/v1"), "api_key": "k"},
        }));
        Self { model, home, origin }
    }

    fn url(&self, page: &str) -> String {
        format!("{}/{page}", self.origin)
    }

    fn fetch(&self, page: &str) -> Turn {
        Turn::call("web_fetch", json!({"url": self.url(page)}))
    }
}

/// A tenth of a second, as a 16-bit mono WAV.
fn silence() -> Vec<u8> {
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>();
    let format = words(&[16, 0x1_0001, 24_000, 48_000, 0x10_0002]);
    [b"RIFF", &*words(&[4836]), b"WAVEfmt ", &format, b"data", &words(&[4800]), &[0; 4800]].concat()
}

async fn output(server: &Server, thread: &str, name: &str) -> Vec<u8> {
    let path = format!("/api/threads/{thread}/artifacts/mnt/user-data/outputs/{name}");
    server.request("GET", &path).send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap().into()
}

async fn output_text(server: &Server, thread: &str, name: &str) -> String {
    String::from_utf8(output(server, thread, name).await).unwrap()
}

async fn passage(server: &Server, thread: &str, url: &str, quote: &str) -> Value {
    let mut address = reqwest::Url::parse(&server.url(&format!("/api/threads/{thread}/passage"))).unwrap();
    address.query_pairs_mut().extend_pairs([("url", url), ("quote", quote)]);
    server.get(&format!("{}?{}", address.path(), address.query().unwrap())).await.1
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}
