//! One conversation, through every adapter.

use std::sync::Arc;

use serde_json::json;
use sika_core::{
    BlobId, Draft, Finish, Image, Message, ModelErrorKind, ModelRequest, Note, OutputSchema, Part, Reply, ToolCall,
    UserMessage,
};

use crate::fixtures::{append, calls_of, hello, read, tool, user, with};
use crate::providers::{ALL, ARGUMENTS, SIGNATURE, TEXT, THOUGHT};
use crate::server::{Answer, End};

const TOOLS: [&str; 2] = ["docs.read", "view"];
const PICTURE: &[u8] = b"not quite a picture";
const PICTURE_IN_BASE64: &str = "bm90IHF1aXRlIGEgcGljdHVyZQ==";

fn picture() -> Image {
    Image::Stored { media_type: "image/png".into(), blob: BlobId::of(PICTURE) }
}

fn opening() -> ModelRequest {
    let path = json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
    let awkward = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"Node": {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}, "n": {"const": 1, "type": "integer"}}}},
        "properties": {"tree": {"$ref": "#/$defs/Node"}, "tags": {"type": "array"}, "note": {"type": ["string", "null"]}},
        "oneOf": [{"properties": {"id": {"anyOf": [{"type": "integer"}, {"type": "null"}]}}}],
        "required": ["tree", "gone"],
        "additionalProperties": false,
    });
    let parts = vec![Part::Text("What is this?".into()), Part::Image(picture())];
    ModelRequest {
        messages: vec![Message::User(Arc::new(UserMessage { parts, ..UserMessage::new("") }))],
        tools: vec![
            tool(TOOLS[0], path.clone()),
            tool(TOOLS[1], path),
            tool(&"x".repeat(72), awkward),
            tool("bare", json!({})),
        ],
        images: [(BlobId::of(PICTURE), PICTURE.into())].into(),
        thinking: true,
        cache_key: Some("thread".into()),
        ..hello()
    }
}

fn assert_scripted(reply: &Reply, name: &str) {
    assert_eq!(
        (&reply.reasoning, &reply.text, reply.finish),
        (&THOUGHT.concat(), &TEXT.concat(), Finish::Complete),
        "{name}"
    );
    assert_eq!(calls_of(reply), [(TOOLS[0], ARGUMENTS[0]), (TOOLS[1], ARGUMENTS[1])], "{name}");
    let cached = if name == "ollama" { 0 } else { 60 };
    assert_eq!((reply.usage.input, reply.usage.output, reply.usage.cache_read), (100, 20, cached), "{name}");
}

#[tokio::test]
async fn a_conversation_with_reasoning_parallel_calls_and_images() {
    for provider in ALL {
        let (server, model) = provider.start().await;
        let mut request = opening();
        for round in 1..=6 {
            let reply = Draft::unseen(&*model, &request).await.unwrap();
            assert_scripted(&reply, provider.name);
            let raw = server.last().raw;
            assert_eq!(raw.matches(PICTURE_IN_BASE64).count(), round, "{}", provider.name);
            assert_eq!(raw.matches(provider.replayed).count(), round - 1, "{}", provider.name);

            let stored = serde_json::to_string(&reply).unwrap();
            assert_eq!(stored.matches(&THOUGHT.concat()).count(), 1, "{stored}");
            append(&mut request, &serde_json::from_str(&stored).unwrap());
            if let Some(Message::ToolResult(result)) = request.messages.last_mut() {
                Arc::make_mut(result).images.push(picture());
                Arc::make_mut(result).failed = true;
            }
            request.messages.push(Message::Note(Arc::new(Note { topic: "todo".into(), text: "Go on.".into() })));
        }
    }
}

#[tokio::test]
async fn a_thread_moves_between_any_two_providers_and_back() {
    for (first, second) in ALL.iter().flat_map(|first| ALL.map(|second| (*first, second))) {
        let ((_, from), (server, to)) = (first.start().await, second.start().await);
        let mut request = opening();
        for model in [&from, &to, &from, &to] {
            let reply = Draft::unseen(&**model, &request).await;
            append(&mut request, &reply.unwrap_or_else(|error| panic!("{} to {}: {error}", first.name, second.name)));
        }
        assert!(!server.requests()[0].raw.contains(SIGNATURE), "{} to {}", first.name, second.name);
    }
}

#[tokio::test]
async fn a_history_with_broken_calls_and_stopped_replies_is_accepted() {
    let call = |id: &str, name: &str, arguments: &str| ToolCall {
        id: id.into(),
        name: name.into(),
        arguments: arguments.into(),
        provider_id: None,
    };
    let calls = vec![
        call("a", "view", r#"{"path":"ab"#),
        call("b", "", ""),
        call(&"c".repeat(90), "no such tool!", "[1]"),
        call("d", "view", r#"{"path":"\ud83d"}"#),
    ];
    for provider in ALL {
        let (server, model) = provider.start().await;
        let mut request = opening();
        let signed = Draft::unseen(&*model, &request).await.unwrap();
        append(&mut request, &Reply { finish: Finish::Stopped, ..signed });
        request.messages.push(user(" "));
        append(&mut request, &Reply { text: "\n".into(), calls: calls.clone(), ..Reply::default() });
        Draft::unseen(&*model, &request).await.unwrap();
        assert!(!server.last().raw.contains(provider.replayed), "{}", provider.name);
    }
}

#[tokio::test]
async fn each_request_extends_the_bytes_of_the_last() {
    for provider in ALL {
        let (server, model) = provider.start().await;
        let mut request = ModelRequest { cache_key: None, ..opening() };
        for _ in 0..3 {
            let reply = Draft::unseen(&*model, &request).await.unwrap();
            append(&mut request, &reply);
            request.messages.push(user("More."));
            Draft::unseen(&*model, &request).await.unwrap();
            request.messages.push(user("And more."));
        }
        for pair in server.requests().windows(2) {
            assert!(pair[1].raw.starts_with(pair[0].raw.trim_end_matches(['"', '}', ']'])), "{}", provider.name);
        }
    }
}

#[tokio::test]
async fn a_structured_reply_is_asked_for_by_its_schema() {
    let schema = json!({"type": "object", "properties": {"verdict": {"type": "string"}}, "required": ["verdict"]});
    let fields = [
        "/response_format/type",
        "/text/format/schema",
        "/output_config/format/schema",
        "/generationConfig/responseJsonSchema",
        "/format",
    ];
    for (provider, field) in ALL.into_iter().zip(fields) {
        let (server, model) = provider.start().await;
        let output = Some(OutputSchema { name: "review".into(), schema: schema.clone() });
        Draft::unseen(&*model, &ModelRequest { output, ..hello() }).await.unwrap();
        assert!(
            server.last().body.pointer(field).is_some() && server.last().raw.contains("verdict"),
            "{}",
            provider.name
        );
    }
}

#[tokio::test]
async fn plain_json_answers_a_request_for_a_stream() {
    for provider in ALL {
        let whole = (provider.whole)(TOOLS);
        for body in [format!("{whole}"), format!("\n {whole:#}\n")] {
            assert_scripted(&read(provider.entry(), Answer::new(200, body)).await.unwrap(), provider.name);
        }
    }
}

#[tokio::test]
async fn any_split_of_the_bytes_gives_the_same_reply() {
    let mut random = fastrand::Rng::with_seed(7);
    for provider in ALL {
        for round in 0..40 {
            let newline = ["\n", "\r\n", "\r"][round % 3];
            let body =
                format!("\u{feff}{}", (provider.stream)(TOOLS).concat().replace('\r', "").replace('\n', newline));
            let (mut rest, mut chunks) = (body.as_bytes(), Vec::new());
            while !rest.is_empty() {
                chunks.push(rest.split_off(..random.usize(1..=1 + round * round).min(rest.len())).unwrap());
            }
            assert_scripted(&read(provider.entry(), Answer::chunks(chunks)).await.unwrap(), provider.name);
        }
    }
}

#[tokio::test]
async fn a_stream_cut_anywhere_before_its_finish_is_a_failed_attempt() {
    let mut random = fastrand::Rng::with_seed(11);
    for provider in ALL {
        let frames = (provider.stream)(TOOLS);
        let body = frames[..frames.len() - if provider.name == "chat" { 3 } else { 2 }].concat().into_bytes();
        for length in [0, 3, body.len()].into_iter().chain((0..30).map(|_| random.usize(..body.len()))) {
            for end in [End::Clean, End::Dropped] {
                let error = read(provider.entry(), Answer::chunks([&body[..length]]).ending(end)).await.unwrap_err();
                assert_eq!(error.kind, ModelErrorKind::Transient, "{} after {length} bytes: {error}", provider.name);
            }
        }
    }
}

#[tokio::test]
async fn an_error_inside_a_stream_fails_the_attempt() {
    for provider in ALL {
        let frames = [&(provider.stream)(TOOLS)[..4], &[(provider.overloaded)()]].concat();
        let error = read(provider.entry(), Answer::chunks(frames)).await.unwrap_err();
        assert_eq!(error.kind, ModelErrorKind::Transient, "{error}");
        assert!(error.message.contains("failed: The server is overloaded."), "{error}");
    }
}

#[tokio::test]
async fn signs_of_life_without_tokens_are_a_stall() {
    let keep_alives = [
        ": ping\n\n",
        "event: ping\ndata: {\"type\":\"ping\"}\n\n",
        "data: {\"choices\":[{\"delta\":{}}],\"type\":\"x\"}\n\n",
    ];
    for provider in ALL {
        for end in keep_alives.map(End::Repeating).into_iter().chain([End::Never]) {
            let entry = with(provider.entry(), json!({"stream_chunk_timeout": "0.05"}));
            let error =
                read(entry, Answer::chunks((provider.stream)(TOOLS)[..3].to_vec()).ending(end)).await.unwrap_err();
            assert_eq!(error.kind, ModelErrorKind::Stalled, "{error}");
        }
    }
}
