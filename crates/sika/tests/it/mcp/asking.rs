use super::*;

const SEATED: &str = r#"{"action":"accept","content":{"seat":"window","bags":1}}"#;

fn relay(seat: &str) -> Turn {
    Turn::call("mcp_answer", json!({"server": "s", "accept": true, "values": {"seat": seat}}))
}

async fn asked(server: &FakeMcp) -> Rig {
    let rig = Rig::with_mcp(PLAIN, json!({"s": remote(server)})).await;
    rig.play([call("s_ask")], PLAIN).await;
    let question = &rig.questions().await[0]["value"];
    assert_eq!(question["question"], "The MCP server `s` asks: Which seat?");
    assert!(items(&question["fields"]).iter().any(|field| field["options"] == json!(["aisle", "window"])));
    rig
}

fn json_of(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| panic!("not JSON: {text}"))
}

#[tokio::test]
async fn a_servers_question_pauses_the_run_and_the_answer_finishes_the_same_call() {
    let server = fake().await;
    let played = asked(&server).await.play([relay("roof"), relay("window"), done()], PLAIN).await;
    assert_has(played.result(0), "must be among");
    assert_eq!(json_of(&played.result(1)), json_of(SEATED));
    assert_eq!(server.count("tools/call"), 1);
}

#[tokio::test]
async fn an_answer_outlasts_a_restart() {
    let server = fake().await;
    let mut rig = asked(&server).await;
    rig.server.restart().await;
    let played = rig.play([relay("window"), call("s_ask"), done()], PLAIN).await;
    assert_has(played.result(0), "had stopped waiting");
    assert_eq!(json_of(&played.result(1)), json_of(SEATED));
}

#[tokio::test]
async fn a_question_that_is_passed_over_does_not_hold_up_later_calls() {
    let server = fake().await;
    assert_eq!(asked(&server).await.use_tool("s_count").await, "1");
    server.hears("notifications/cancelled").await;
}

#[tokio::test]
async fn with_nobody_to_ask_the_question_is_cancelled() {
    let server = fake().await;
    let rig = Rig::with_mcp(PLAIN, json!({"s": remote(&server)})).await;
    let child = rig.model.script([call("s_ask"), done()]);
    rig.play([delegate("coder", [&child]), done()], mode("ultra")).await;
    assert_has(child.results(0).concat(), "nobody there to answer: Which seat?]\n\n{\"action\":\"cancel\"}");
}
