use serde_json::json;
use sika_testkit::*;

use super::rig::*;

async fn with_reader() -> Rig {
    let rig = Rig::with_other_model(PLAIN).await;
    rig.home.write(".sika/agents/reader/SOUL.md", "\u{feff}你是一位严谨的校对员。\r\n");
    rig.home.write(".sika/agents/reader/config.yaml", "name: reader\nmodel: other\ntool_groups: [\"file:read\"]\n");
    rig
}

#[tokio::test]
async fn a_custom_agent_has_its_own_persona_model_and_tools() {
    let rig = with_reader().await;
    let played = rig.play([write("a", "x"), done()], json!({"assistant_id": "reader"})).await;
    let request = &played.script.requests()[0];
    assert_has(text(&request["messages"][0]["content"]), "\n你是一位严谨的校对员。");
    assert_eq!(request["model"], "other");
    assert_has(played.result(0), "no tool named `write_file`");
}

#[tokio::test]
async fn its_sub_agents_get_no_tool_that_it_lacks() {
    let rig = with_reader().await;
    let child = rig.model.script([bash("touch a"), done()]);
    let context = json!({"context": {"agent_name": "reader", "mode": "ultra"}});
    rig.play([delegate("bash", [&child]), done()], context).await;
    assert_eq!(offered(&child), ["ls", "read_file", "skill"]);
    assert_has(&child.results(0)[0], "no tool named `bash`");
}

#[tokio::test]
async fn an_unknown_agent_is_refused_by_name() {
    let rig = Rig::start(PLAIN).await;
    let body = Api::run_body("Hello", json!({"assistant_id": "nobody"}));
    let (status, refusal) = rig.server.post(&format!("/api/threads/{}/runs", rig.thread), body).await;
    assert!((400..500).contains(&status));
    assert_has(refusal.to_string(), "`nobody`");
}
