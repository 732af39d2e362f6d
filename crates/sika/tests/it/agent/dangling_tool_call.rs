use serde_json::json;
use sika_testkit::*;

use super::rig::*;

#[tokio::test]
async fn a_call_cut_off_by_the_output_limit_is_answered_and_not_run() {
    let rig = Rig::start(PLAIN).await;
    let cut = Turn::raw_call("write_file", r#"{"path": "a", "content": "the first ha"#).finish("length");
    let played = rig.play([cut, done()], PLAIN).await;
    assert_has(played.result(0), "Write in smaller pieces");
    assert_eq!((played.ending(), rig.file("a").await), ("success", None));
}

#[tokio::test]
async fn a_command_that_a_crash_cut_short_is_reported_and_not_repeated() {
    let mut rig = Rig::start(PLAIN).await;
    let (script, path) = rig.begin([bash("echo once >> log; sleep 600"), done()], PLAIN).await;
    patiently("the command to start", async { while rig.file("log").await.is_none_or(|log| log.is_empty()) {} }).await;
    rig.server.restart().await;
    assert_eq!(rig.end_of(&path).await, "success");
    assert_has(&script.results(0)[0], "may have had effects");
    assert_eq!(rig.file("log").await.unwrap(), "once\n");
}

#[tokio::test]
async fn a_call_without_a_result_in_a_clients_history_gets_one() {
    let rig = Rig::start(PLAIN).await;
    let script = rig.model.script([done()]);
    let unanswered = json!({"role": "assistant", "tool_calls": [{"id": "c1", "name": "ls", "args": {}}]});
    let input = json!({"input": {"messages": ["Look around", unanswered, script.prompt()]}});
    assert_has(last_seen(&rig.say("", script, input).await.script), "gave no result");
}
