//! The web tools in a served run. One server on loopback plays the providers and the site.
#![allow(clippy::unwrap_used)]

use axum::http::{HeaderMap, StatusCode};
use axum::response::Html;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use sika::{Entry, Event, Store, ThreadId};
use sika_testkit::{Home, Script, ScriptedModel, Turn};

use crate::SIKA;

const FACT: &str = "龙井茶产于杭州西湖一带，清明前采摘的最为名贵。";

/// Returns its host and port.
async fn web() -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = listener.local_addr().unwrap().to_string();
    let link = format!("http://{host}/tea");
    let results: String =
        (1..=4).map(|n| format!("<div class=result><a class=result__a href='{link}?{n}'>龙井</a></div>")).collect();
    let tavily = async move |headers: HeaderMap, Json(asked): Json<Value>| {
        assert_eq!(headers["authorization"], "Bearer tvly-mock");
        Json(json!({"results": [{"title": asked["query"], "url": link}], "images": [{"url": format!("{link}.png")}]}))
    };
    let page = format!("<title>龙井</title><nav>首页</nav><article>{}</article>", format!("<p>{FACT}</p>").repeat(300));
    let routes = Router::new()
        .route("/tea", get(Html(page)))
        .route("/duckduckgo/html/", post(Html(results)))
        .route("/limited/html/", post(StatusCode::TOO_MANY_REQUESTS))
        .route("/tavily/search", post(tavily));
    tokio::spawn(axum::serve(listener, routes).into_future());
    host
}

/// Plays the script to its end in a new thread. Returns the thread and the server's log.
async fn play(home: &Home, script: &Script) -> (ThreadId, String) {
    let server = home.serve(SIKA).await;
    let thread = server.thread().await;
    assert_eq!(server.stream(&thread, &script.prompt(), json!({})).await.answer().await, "Done.");
    (thread.parse().unwrap(), server.log())
}

fn first_result(script: &Script, step: usize) -> Value {
    serde_json::from_str(&script.results(step)[0]).unwrap()
}

#[tokio::test]
async fn a_run_searches_past_a_refusal_reads_a_page_and_keeps_it_as_a_source() {
    let (model, host) = (ScriptedModel::start().await, web().await);
    let home = Home::new(&model).with_config(json!({"web": {
        "search": [
            {"provider": "duckduckgo", "base_url": format!("http://{host}/limited")},
            {"provider": "tavily", "base_url": format!("http://{host}/tavily"), "fallback": true},
        ],
        "fetch": "direct",
        "allow_private_hosts": [host],
    }}));
    home.write(".env", format!("SCRIPTED_KEY={}\nTAVILY_API_KEY=tvly-mock\n", Home::MODEL_KEY));
    let url = format!("http://{host}/tea");
    let script = model.script([
        Turn::call("web_search", json!({"query": "龙井"})).and_call("image_search", json!({"query": "龙井"})),
        Turn::call("web_fetch", json!({"url": url})),
        Turn::call("web_fetch", json!({"url": url, "part": "2"})),
        Turn::say("Done."),
    ]);
    let began = jiff::Timestamp::now();
    let (thread, _) = play(&home, &script).await;

    let found = first_result(&script, 0);
    assert_eq!(found["results"], json!([{"title": "龙井", "url": url}]));
    assert!(found["failed_providers"][0].as_str().unwrap().contains("duckduckgo: rate limit"));
    assert!(script.results(0)[1].contains("/tea.png"));
    let parts = [script.results(1), script.results(2)].concat().concat();
    assert_eq!((parts.matches(FACT).count(), parts.contains("首页")), (300, false));

    let store = Store::open(&home.data_dir()).unwrap();
    let collect = |sources: &mut Vec<_>, entry: &Entry| {
        if let Event::Source(source) = &entry.event {
            sources.push((source.clone(), entry.at));
        }
    };
    let (source, at) = store.fold(&thread, None, Vec::new(), collect).await.unwrap().remove(0);
    assert_eq!((source.url, source.title.as_str(), at >= began), (url, "龙井", true));
    let text = store.blob(&source.text).await.unwrap().unwrap();
    assert_eq!(str::from_utf8(&text).unwrap().matches(FACT).count(), 300);
}

#[tokio::test]
async fn with_no_config_a_private_address_is_refused() {
    let (model, host) = (ScriptedModel::start().await, web().await);
    let script =
        model.script([Turn::call("web_fetch", json!({"url": format!("http://{host}/tea")})), Turn::say("Done.")]);
    play(&Home::new(&model), &script).await;
    assert!(script.results(0)[0].contains("127.0.0.1 is a private or local address; to allow it"));
}

#[tokio::test]
async fn deerflows_entries_select_the_tools_and_their_providers() {
    let (model, host) = (ScriptedModel::start().await, web().await);
    let entry = |name: &str, module: &str, mut options: Value| {
        options["use"] = format!("deerflow.community.{module}.tools:{name}_tool").into();
        (options["name"], options["group"]) = (name.into(), "web".into());
        options
    };
    let at = |path: &str| format!("http://{host}/{path}");
    let home = Home::new(&model).with_config(json!({
        "tools": [
            entry("web_search", "ddg_search", json!({"max_results": 2, "backend": "auto", "base_url": at("duckduckgo")})),
            entry("web_fetch", "jina_ai", json!({"timeout": 10, "trust_env": true, "base_url": at("jina")})),
            entry("image_search", "infoquest", json!({"image_size": "i"})),
            entry("web_capture", "browserless", json!({})),
        ],
        "web": {"allow_private_hosts": host},
    }));
    let script = model.script([
        Turn::call("web_search", json!({"query": "龙井"})).and_call("web_fetch", json!({"url": at("tea")})),
        Turn::say("Done."),
    ]);
    let (_, log) = play(&home, &script).await;

    assert_eq!(first_result(&script, 0)["results"].as_array().unwrap().len(), 2);
    assert!(script.results(0)[1].contains(FACT));
    let offered = script.requests()[0]["tools"].to_string();
    assert!(offered.contains(r#""image_search""#) && !offered.contains(r#""read_file""#));
    assert!(
        log.contains("no infoquest provider") && log.contains("web_capture") && !log.contains("no effect"),
        "{log}"
    );
}
