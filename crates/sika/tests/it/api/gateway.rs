//! DeerFlow's own routes around a conversation.

use serde_json::json;
use sika_testkit::Turn;

use super::column;
use crate::agent::rig::*;

#[tokio::test]
async fn the_transcript_pages_backwards_and_stays_whole_after_compaction() {
    let rig = Rig::windowed(100_000, PLAIN).await;
    let mut last = String::new();
    for number in 0..5 {
        last = rig.play([Turn::say(format!("Answer {number}. {}", "More. ".repeat(300)))], PLAIN).await.path;
    }
    rig.ok("PUT", &format!("{last}/feedback"), json!({"rating": -1, "comment": "long"})).await;
    let before = rig.ok("GET", &rig.at("/token-usage?include_active=true"), PLAIN).await;
    let request = rig.ok("GET", &last, PLAIN).await["total_input_tokens"].as_u64();
    assert!(
        before["context_usage"]["token_count"].as_u64() > request,
        "the gauge counts the system prompt and the tools"
    );
    assert_eq!(
        (&before["context_usage"]["max_context_tokens"], &before["by_model"]["scripted"]["runs"]),
        (&json!(100_000), &json!(5))
    );

    let compacted = rig.ok("POST", &rig.at("/compact"), json!({"force": true})).await;
    assert!(
        compacted["compacted"] == true
            && compacted["total_tokens"].as_u64() < before["context_usage"]["token_count"].as_u64()
    );
    assert!(rig.ok("GET", &rig.at("/token-usage"), PLAIN).await["by_caller"]["middleware"].as_u64() > Some(0));

    let (mut rows, mut query) = (Vec::new(), String::new());
    loop {
        let page = rig.ok("GET", &rig.at(&format!("/messages/page?limit=4{query}")), PLAIN).await;
        rows.splice(0..0, items(&page["data"]).iter().cloned());
        if page["has_more"] == false {
            break;
        }
        query = format!("&before_seq={}", page["next_before_seq"]);
    }
    assert_eq!(rows.iter().map(|row| text(&row["content"]["content"])).collect::<Vec<_>>(), rig.said().await);
    assert!(
        rows[9]["feedback"]["rating"] == -1 && rows[9]["content"]["additional_kwargs"]["turn_duration"].is_number()
    );
    let after = rig.ok("GET", &rig.at(&format!("/messages?limit=2&after_seq={}", rows[1]["seq"])), PLAIN).await;
    assert_eq!(after, json!(rows[2..4]));
}

#[tokio::test]
async fn a_sub_agents_steps_are_in_its_leads_event_log() {
    let rig = Rig::start(PLAIN).await;
    let child = rig.model.script([write("a.txt", "x"), Turn::say("Written.")]);
    let played = rig.play([delegate("coder", [&child]), done()], mode("ultra")).await;
    let query = format!(
        "{}/events?event_types=subagent.step&task_id={}",
        played.path,
        text(&played.custom("task_started")[0]["task_id"])
    );
    let steps = rig.ok("GET", &query, PLAIN).await;
    assert_eq!(items(&steps).iter().map(|row| text(&row["content"]["kind"])).collect::<Vec<_>>(), ["ai", "tool", "ai"]);
    assert_eq!(rig.ok("GET", &format!("{query}&after_seq={}", steps[1]["seq"]), PLAIN).await, json!([steps[2]]));
    assert_eq!(
        column(&rig.ok("GET", &format!("{}/events?limit=1", played.path), PLAIN).await, "event_type"),
        ["run.start"]
    );
}

#[tokio::test]
async fn a_goal_set_over_http_is_reviewed() {
    let rig = Rig::start(PLAIN).await;
    let review = rig.model.on_side_call("<goal>", Turn::say(r#"{"satisfied": false, "reason": "No."}"#));
    assert_eq!(
        rig.ok("PUT", &rig.at("/goal"), json!({"objective": "Rhyme", "max_continuations": 0})).await["goal"]["status"],
        "active"
    );
    assert_eq!(rig.play([done()], PLAIN).await.ending(), "goal_unmet");
    rig.ok("DELETE", &rig.at("/goal"), PLAIN).await;
    assert_eq!((rig.play([done()], PLAIN).await.ending(), review.attempts(0)), ("success", 1));
}

#[tokio::test]
async fn suggestions_and_rewording_come_from_the_model() {
    let rig = Rig::start(PLAIN).await;
    rig.model
        .on_side_call("suggestions", Turn::say("```json\n{\"suggestions\": [\"再详细些\", \" \", \"b\", \"c\"]}\n```"));
    rig.model.on_side_call("<draft>", Turn::say("Please add up the sales.\n"));
    let asked = json!({"messages": [{"role": "user", "content": "hello"}], "n": 2});
    assert_eq!(rig.ok("POST", &rig.at("/suggestions"), asked).await["suggestions"], json!(["再详细些", "b"]));
    assert_eq!(
        rig.ok("POST", "/api/input-polish", json!({"text": "sum sales"})).await,
        json!({"changed": true, "rewritten_text": "Please add up the sales."})
    );
}

#[tokio::test]
async fn an_artifact_never_runs_with_our_origin() {
    let rig = Rig::start(PLAIN).await;
    for name in ["a.html", "a.HTM", "a.svg", "a.xhtml", "a.xml", "a.txt", "报告 #1.md"] {
        let (_, uploaded) = rig.server.upload(&rig.thread, &[(name, "<script>1</script>")]).await;
        let response =
            rig.server.request("GET", text(&uploaded["files"][0]["artifact_url"])).send().await.expect("a response");
        let header = |name: &str| response.headers()[name].to_str().expect("ASCII");
        assert_eq!((header("content-security-policy"), header("x-content-type-options")), ("sandbox", "nosniff"));
        assert_eq!(
            header("content-disposition").starts_with("inline"),
            name.ends_with(".txt") || name.ends_with(".md"),
            "{name}"
        );
        assert!(name.is_ascii() || header("content-disposition").ends_with("UTF-8''%E6%8A%A5%E5%91%8A%20%231.md"));
    }
}

#[tokio::test]
async fn a_range_is_served_as_far_as_the_file_goes() {
    let rig = Rig::start(PLAIN).await;
    for (content, status, body) in [("abc", 206, "abc"), ("", 200, "")] {
        let (_, uploaded) = rig.server.upload(&rig.thread, &[("a.txt", content)]).await;
        let request = rig.server.request("GET", text(&uploaded["files"][0]["artifact_url"]));
        assert_eq!(super::outcome(request.header("range", "bytes=0-99")).await, (status, json!(body)));
    }
}
