use serde_json::{Value, json};
use sika_testkit::{Api, Fault, Gate, Home, ScriptedModel, Turn};

use super::{bash, items, play, text};
use crate::SIKA;

/// A PNG of one pixel.
const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

async fn timeline(server: &Api, run: &str) -> Value {
    let (status, timeline) = server.get(&format!("{run}/timeline")).await;
    assert_eq!(status, 200, "{timeline}");
    let sum: u64 = timeline["totals"].as_object().unwrap().values().map(|ms| ms.as_u64().unwrap()).sum();
    assert_eq!(timeline["total_ms"], sum, "{timeline}");
    timeline
}

/// The lane's calls, as `kind name`, with `!` for a failure and `…` for one under way.
fn calls(lane: &Value) -> Vec<String> {
    let mark = |span: &Value, field: &str, mark| if span[field] == true { mark } else { "" };
    let calls = items(&lane["spans"]).iter().filter(|span| span["kind"] == "model" || span["kind"] == "tool");
    calls
        .map(|span| {
            format!(
                "{} {}{}{}",
                text(&span["kind"]),
                text(&span["name"]),
                mark(span, "failed", "!"),
                mark(span, "open", "…")
            )
        })
        .collect()
}

async fn requests(server: &Api, lane: &Value) -> Vec<Value> {
    let mut requests = Vec::new();
    for seq in items(&lane["spans"]).iter().filter_map(|span| span["seq"].as_u64()) {
        let (status, request) = server.get(&format!("/api/threads/{}/requests/{seq}", text(&lane["thread_id"]))).await;
        assert_eq!(status, 200, "{request}");
        requests.push(request);
    }
    requests
}

#[tokio::test]
async fn each_agent_has_a_lane_and_each_request_comes_back_as_it_was_sent() {
    let model = ScriptedModel::start().await;
    let mut server = Home::new(&model).with_model(json!({"supports_vision": true})).serve(SIKA).await;
    let child = model.script([bash("sleep 0.2; exit 1"), Turn::say("It failed.")]);
    let lead = model.script([
        Turn::call("task", json!({"description": "Try it", "prompt": child.prompt(), "subagent_type": "bash"})),
        bash(&format!("base64 -d <<< {PIXEL} > a.png")),
        Turn::call("view_image", json!({"image_path": "/mnt/user-data/workspace/a.png"})),
        Turn::say("完成。"),
    ]);
    let thread = server.thread().await;
    let run = play(&server, &thread, &lead.prompt(), json!({"context": {"mode": "ultra"}})).await;
    server.post(&format!("/api/threads/{thread}/compact"), json!({})).await;
    server.restart().await;

    let timeline = timeline(&server, &run).await;
    let [first, second] = items(&timeline["lanes"]) else { panic!("{timeline}") };
    let asked = "model scripted";
    assert_eq!(calls(first), [asked, "tool task", asked, "tool bash", asked, "tool view_image", asked]);
    assert_eq!(calls(second), [asked, "tool bash!", asked]);
    assert_eq!((text(&second["agent"]), text(&second["caption"])), ("bash", "Try it"));
    assert!(timeline["totals"]["tool"].as_u64() >= Some(200));

    assert!(lead.requests()[3].to_string().contains("data:image/"));
    for (lane, script) in [(first, &lead), (second, &child)] {
        let requests = requests(&server, lane).await;
        assert_eq!(Vec::from_iter(requests.iter().map(|request| request["body"].clone())), script.requests());
        assert!(requests.iter().all(|request| request["exact"] == true));
        assert_eq!(requests[0]["url"], format!("{}/chat/completions", model.url()));
    }
    for seq in [1, 9999] {
        assert_eq!(server.get(&format!("/api/threads/{thread}/requests/{seq}")).await.0, 404);
    }
}

#[tokio::test]
async fn a_request_holds_no_key_and_says_when_the_config_has_changed_it() {
    let model = ScriptedModel::start().await;
    let keyed = json!({"extra_body": {"token": "$SCRIPTED_KEY"}, "default_query": {"key": "$SCRIPTED_KEY"}});
    let home = Home::new(&model).with_model(keyed);
    let server = home.serve(SIKA).await;
    let run = play(&server, &server.thread().await, &model.script([Turn::say("Hi.")]).prompt(), Value::Null).await;
    let lane = &timeline(&server, &run).await["lanes"][0];
    let request = &requests(&server, lane).await[0];
    assert_eq!((&request["exact"], text(&request["body"]["token"])), (&json!(true), "[redacted]"));
    assert!(!request.to_string().contains(Home::MODEL_KEY));

    home.with_model(json!({"temperature": 0.25}));
    assert_eq!(requests(&server, lane).await[0]["exact"], false);
}

#[tokio::test]
async fn a_call_that_failed_or_is_under_way_is_the_models_time() {
    let (model, gate) = (ScriptedModel::start().await, Gate::new());
    let server = Home::new(&model).serve(SIKA).await;
    let refusal = |status| Fault::StatusWith { status, body: "no".into(), retry_after: None };
    let script = model.script([bash("true").faults([refusal(503)]), Turn::say("Never.").hold(&gate)]);
    let run = server.start(&server.thread().await, &script.prompt(), Value::Null).await;
    script.reached(1).await;
    let under_way = timeline(&server, &run).await;
    assert_eq!(under_way["running"], true);
    assert_eq!(calls(&under_way["lanes"][0]), ["model !", "model scripted", "tool bash", "model …"]);

    let refused = model.script([Turn::say("Never.").faults([refusal(401)])]);
    let run = play(&server, &server.thread().await, &refused.prompt(), Value::Null).await;
    assert_eq!(calls(&timeline(&server, &run).await["lanes"][0]), ["model !"]);
}
