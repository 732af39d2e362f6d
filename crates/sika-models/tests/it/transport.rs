//! Connections, redirects and limits on size.

use serde_json::json;
use sika_core::{Draft, ModelErrorKind};
use tokio::net::TcpSocket;

use crate::fixtures::{delta, finished, hello, model, read, says};
use crate::server::{Answer, End, Server};

#[tokio::test]
async fn connections_are_reused() {
    let server = Server::always(says("Hi")).await;
    let model = model(&server, json!({}));
    for _ in 0..20 {
        Draft::unseen(&*model, &hello()).await.unwrap();
    }
    // A request may start before the last one's connection is back in the pool.
    assert!(server.requests().iter().all(|request| request.connection < 3));
}

#[tokio::test]
async fn a_reply_ends_though_its_body_never_does() {
    assert_eq!(read(json!({"timeout": 3600}), says("Hi").ending(End::Never)).await.unwrap().text, "Hi");
    let unmarked = Answer::events([delta(json!({"content": "Hi"})), finished("stop")]).ending(End::Never);
    assert_eq!(read(json!({"timeout": 3600}), unmarked).await.unwrap().text, "Hi");
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_origin() {
    let elsewhere = Server::always(says("Stolen")).await;
    let away = Answer::new(307, "").header(&format!("Location: {}/chat/completions", elsewhere.url));
    assert_eq!(read(json!({"use": "anthropic"}), away).await.unwrap_err().kind, ModelErrorKind::Request);
    assert!(elsewhere.requests().is_empty());

    let moved = |path: &str| if path == "/new" { says("Hi") } else { Answer::new(308, "").header("Location: /new") };
    let server = Server::start(move |request| moved(&request.path)).await;
    assert_eq!(Draft::unseen(&*model(&server, json!({})), &hello()).await.unwrap().text, "Hi");
}

#[tokio::test]
async fn a_refused_connection_is_transient() {
    let deaf = TcpSocket::new_v4().unwrap();
    deaf.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = deaf.local_addr().unwrap();
    let error = read(json!({"base_url": format!("http://{address}/v1")}), says("Hi")).await.unwrap_err();
    assert_eq!(error.kind, ModelErrorKind::Transient);
    assert!(error.message.contains(&format!("at {address} could not be reached")), "{error}");
}

#[tokio::test]
async fn endless_output_is_cut_off() {
    let filler = "x".repeat(1 << 20);
    let call = delta(json!({"tool_calls": [{"function": {"name": "f", "arguments": "{\"x\":1}"}}]}));
    let another = delta(json!({"tool_calls": [{"function": {"name": "g", "arguments": "{\"x\":2}"}}]}));
    let text = delta(json!({"content": filler}));
    for endless in [filler.clone(), format!("data: {text}\n\n"), format!("data: {call}\n\ndata: {another}\n\n")] {
        let error = read(json!({}), Answer::new(200, "").ending(End::Repeating(endless.leak()))).await.unwrap_err();
        assert!(error.message.contains("too large"), "{error}");
    }
}
