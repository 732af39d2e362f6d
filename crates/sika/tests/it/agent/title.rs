use serde_json::json;
use sika_testkit::*;

use super::rig::*;

#[tokio::test]
async fn the_first_message_titles_the_thread_at_no_cost() {
    let rig = Rig::start(json!({"title": {"max_chars": 5}})).await;
    let script = rig.model.script([done()]);
    rig.say(&format!("检查代码里的错误 {}", script.prompt()), script, PLAIN).await;
    rig.play([done()], PLAIN).await;
    assert_eq!((&rig.state().await["values"]["title"], rig.model.side_requests()), (&json!("检查代码…"), vec![]));
}

#[tokio::test]
async fn a_models_title_is_neither_waited_for_nor_shown_as_chat() {
    let (rig, gate) = (Rig::start(json!({"title": {"model_name": "scripted"}})).await, Gate::new());
    rig.model.on_side_call("a title", Turn::say("“季度报告”\nMore words").hold(&gate));
    assert_eq!(rig.play([done()], PLAIN).await.answer(), "Done.");
    gate.open();
    patiently("the title", async { while rig.state().await["values"]["title"] != "季度报告" {} }).await;
    assert_eq!(rig.transcript("ai").await.len(), 1);
}
