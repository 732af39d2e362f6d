use serde_json::json;
use sika_testkit::*;

use super::rig::*;

fn plan(status: &str) -> Turn {
    Turn::call("write_todos", json!({"todos": [{"content": "Check the totals", "status": status}]}))
}

#[tokio::test]
async fn an_agent_that_stops_with_open_items_is_sent_back_twice_at_most() {
    let rig = Rig::start(PLAIN).await;
    let played = rig.play([plan("pending"), done()], mode("pro")).await;
    assert_eq!((played.ending(), played.script.requests().len()), ("success", 4));
    assert_has(last_seen(&played.script), "[pending] Check the totals");

    assert_eq!(rig.play([done()], mode("pro")).await.script.requests().len(), 1);
    assert_eq!(rig.play([plan("completed"), done()], mode("pro")).await.script.requests().len(), 2);
    assert_eq!(rig.state().await["values"]["todos"], json!([{"content": "Check the totals", "status": "completed"}]));
}

#[tokio::test]
async fn the_list_is_restored_after_compaction_even_beside_a_failed_update() {
    let rig = Rig::start(json!({"summarization": {"trigger": [{"type": "messages", "value": 12}]}})).await;
    let failed_update = Turn::call("write_todos", json!({}));
    let turns = [plan("in_progress")].into_iter().chain(chores(3)).chain([failed_update, plan("completed"), done()]);
    let context = seen(&rig.play(turns, mode("pro")).await.script.requests()[5]);
    assert_has(&context, ScriptedModel::SIDE_REPLY);
    assert_has(&context, "[in_progress] Check the totals");
}
