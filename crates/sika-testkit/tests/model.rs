//! The scripted model, as a provider's client sees it.

use std::time::Duration;

use reqwest::Response;
use serde_json::{Value, json};
use sika_testkit::{Events, Fault, Gate, ScriptedModel, Turn, http_client};

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn result(id: &Value, text: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": text})
}

fn calling(id: &str, arguments: &str) -> Value {
    json!({"role": "assistant", "tool_calls": [{"id": id, "function": {"name": "ls", "arguments": arguments}}]})
}

fn with_tools(messages: &[Value], stream: bool) -> Value {
    json!({"tools": [{"type": "function", "function": {"name": "ls"}}], "stream": stream, "messages": messages})
}

async fn send(model: &ScriptedModel, body: Value) -> Response {
    http_client().post(format!("{}/chat/completions", model.url())).json(&body).send().await.expect("a response")
}

async fn message(response: Response) -> Value {
    response.json::<Value>().await.expect("JSON")["choices"][0]["message"].take()
}

async fn reply(model: &ScriptedModel, messages: &[Value]) -> Value {
    message(send(model, with_tools(messages, false)).await).await
}

async fn stream(model: &ScriptedModel, prompt: &str) -> Events {
    Events::open(send(model, with_tools(&[user(prompt)], true)).await).await
}

async fn next_delta(events: &mut Events) -> Value {
    events.next().await.expect("an event").data["choices"][0]["delta"].take()
}

#[tokio::test]
async fn the_history_decides_the_step() {
    let model = ScriptedModel::start().await;
    let echo = Turn::from_fn(|request| Turn::say(format!("saw {}", request["messages"][2]["content"])));
    let script = model.script([Turn::call("ls", json!({})).and_call("ls", json!({})), echo, Turn::say("last")]);

    let mut history = vec![user(&format!("Before. {} After.", script.prompt()))];
    let calls = reply(&model, &history).await;
    let ids = [&calls["tool_calls"][0]["id"], &calls["tool_calls"][1]["id"]];
    history.extend([calls.clone(), result(ids[1], "two"), result(ids[0], "one")]);
    for expected in ["saw \"two\"", "last", "last"] {
        let retried = reply(&model, &history).await;
        assert_eq!(retried, reply(&model, &history).await);
        assert_eq!(retried["content"], expected);
        history.extend([retried, user("Go on.")]);
    }
    assert_eq!(script.results(0), ["one", "two"]);
    assert_eq!((script.attempts(0), script.attempts(1), script.requests().len()), (1, 2, 7));

    history[0] = user("A summary without the prompt.");
    assert_eq!(reply(&model, &history[..4]).await["content"], "saw \"two\"");
    history.push(user(&script.prompt()));
    let replayed = reply(&model, &history).await;
    assert!(replayed["tool_calls"][0]["id"].is_string() && &replayed["tool_calls"][0]["id"] != ids[0]);
    assert_eq!(model.refusals(), [""; 0]);
}

#[tokio::test]
async fn side_calls_follow_rules_and_leave_scripts_alone() {
    let model = ScriptedModel::start().await;
    let script = model.script_for("revenue", [Turn::say("42")]);
    model.on_side_call("title", Turn::say("Revenue"));

    let title = send(&model, json!({"messages": [user("A title for: revenue")]})).await;
    assert_eq!(message(title).await["content"], "Revenue");
    assert_eq!(reply(&model, &[user("Something else")]).await["content"], ScriptedModel::SIDE_REPLY);
    assert_eq!(reply(&model, &[user("Total revenue?")]).await["content"], "42");
    assert_eq!((model.side_requests().len(), script.attempts(0)), (2, 1));
}

#[tokio::test]
async fn broken_histories_are_refused() {
    let model = ScriptedModel::start().await;
    model.set_context_window(200);
    let (call, answer) = (calling("a", "{}"), result(&json!("a"), "ok"));
    let cases = [
        (vec![call.clone()], "no result follows a"),
        (vec![call.clone(), user("wait"), answer.clone()], "no result follows a"),
        (vec![answer.clone()], "answers no open call"),
        (vec![call.clone(), answer.clone(), answer.clone()], "answers no open call"),
        (vec![call.clone(), answer.clone(), call, answer.clone()], "duplicate call id"),
        (vec![json!({"role": "system", "content": "late"})], "must come first"),
        (vec![json!({"role": "assistant", "content": ""})], "is empty"),
        (vec![calling("a", "{\"path\":"), answer], "not a JSON object"),
        (vec![user(&"x".repeat(800))], "maximum context length is 200 tokens"),
    ];
    for (position, (tail, reason)) in cases.into_iter().enumerate() {
        assert_eq!(send(&model, with_tools(&[vec![user("hi")], tail].concat(), true)).await.status(), 400);
        assert!(model.refusals()[position].contains(reason), "{:?} lacks {reason}", model.refusals());
    }
}

#[tokio::test]
async fn each_fault_spoils_one_attempt() {
    let model = ScriptedModel::start().await;
    let limited = Fault::StatusWith { status: 429, body: "slow down".into(), retry_after: Some(3) };
    let faults = [Fault::Status(503), limited, Fault::Cut, Fault::Stall, Fault::Empty];
    let script = model.script([Turn::say("one two").faults(faults)]);
    let history = [user(&script.prompt())];

    assert_eq!(send(&model, with_tools(&history, true)).await.status(), 503);
    assert_eq!(send(&model, with_tools(&history, true)).await.headers()["retry-after"], "3");
    let cut = stream(&model, &script.prompt()).await.collect().await;
    assert_eq!(cut.last().unwrap().data["choices"][0]["delta"]["content"], "one ");
    let stalled = stream(&model, &script.prompt()).await.collect();
    assert!(tokio::time::timeout(Duration::from_millis(100), stalled).await.is_err());
    assert_eq!(reply(&model, &history).await["content"], "");
    assert_eq!(reply(&model, &history).await["content"], "one two");
}

#[tokio::test]
async fn a_gate_holds_the_rest_of_a_stream() {
    let model = ScriptedModel::start().await;
    let gate = Gate::new();
    let turn = Turn::say("one two").reasoning("hm").and_call("ls", json!({"path": "日本語"}));
    let script = model.script([turn.argument_chunks(30).usage(9, 4, 2).hold_after_words(1, &gate)]).without_bodies();

    let mut events = stream(&model, &script.prompt()).await;
    script.reached(0).await;
    for expected in [json!({"role": "assistant"}), json!({"reasoning_content": "hm"}), json!({"content": "one "})] {
        assert_eq!(next_delta(&mut events).await, expected);
    }
    assert_eq!((script.exchanges()[0].words.len(), script.exchanges()[0].answered), (1, None));

    gate.open();
    let rest = events.collect().await;
    let piece = "/choices/0/delta/tool_calls/0/function/arguments";
    let arguments: String = rest.iter().filter_map(|event| event.data.pointer(piece)?.as_str()).collect();
    assert_eq!(arguments, r#"{"path":"日本語"}"#);
    let [.., finish, usage, done] = &rest[..] else { panic!("too few events: {rest:?}") };
    assert_eq!(finish.data["choices"][0]["finish_reason"], "tool_calls");
    assert_eq!(usage.data["usage"]["prompt_tokens_details"]["cached_tokens"], 2);
    assert_eq!(done.data, "[DONE]");

    stream(&model, &script.prompt()).await;
    let repeated = &script.exchanges()[1];
    assert_eq!((repeated.shared_prefix, script.requests().len()), (repeated.bytes, 0));
}
