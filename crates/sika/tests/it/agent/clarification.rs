use serde_json::json;
use sika_testkit::*;

use super::rig::*;

fn ask() -> Turn {
    Turn::call("ask_clarification", json!({"question": "哪个季度?", "options": ["Q1", "Q2"]}))
}

#[tokio::test]
async fn a_question_pauses_the_run_until_it_is_answered() {
    let mut rig = Rig::start(PLAIN).await;
    let played = rig.play([ask().and_call("write_file", json!({"path": "a", "content": "x"})), done()], PLAIN).await;
    assert_eq!(played.ending(), "paused");
    rig.server.restart().await;
    assert_eq!(rig.questions().await[0]["value"]["options"], json!(["Q1", "Q2"]));

    let unanswered = rig.resume(&played.path, PLAIN).await;
    assert_eq!((rig.end_of(&unanswered).await, played.script.requests().len()), ("paused".into(), 1));
    assert_eq!(rig.end_of(&rig.resume(&unanswered, json!("第二季度")).await).await, "success");
    assert_has(last_seen(&played.script), "第二季度");
    assert_has(played.result(0), "not run, because it came with a question");
    assert_eq!((rig.file("a").await, rig.questions().await), (None, vec![]));
}

#[tokio::test]
async fn a_form_is_shown_and_the_next_message_answers_it() {
    let rig = Rig::start(PLAIN).await;
    let fields = json!([{"name": "due", "type": "date"}, {"name": "size", "type": "select", "options": ["A4", "A5"]}]);
    let form = Turn::call("ask_clarification", json!({"question": "Details?", "fields": fields}));
    let played = rig.play([form, done()], PLAIN).await;
    let card = &rig.transcript("tool").await[0]["artifact"]["human_input"];
    assert_eq!((text(&card["input_mode"]), text(&card["fields"][1]["type"])), ("form", "select"));
    assert_eq!(rig.say("Friday, A5", played.script, PLAIN).await.answer(), "Done.");
}

#[tokio::test]
async fn a_question_that_nobody_could_answer_goes_back_to_the_model() {
    let rig = Rig::start(PLAIN).await;
    let form = |fields| Turn::call("ask_clarification", json!({"question": "Details?", "fields": fields}));
    let turns = [
        Turn::call("ask_clarification", json!({"question": " "})),
        form(json!([{"name": "size", "type": "select"}])),
        form(json!([{"name": "size"}, {"name": "size"}])),
        done(),
    ];
    let played = rig.play(turns, PLAIN).await;
    assert_eq!(played.ending(), "success");
    assert_has(played.result(0), "ask one question");
    assert_has(played.result(1), "`size` needs options");
    assert_has(played.result(2), "a name of its own");
}

#[tokio::test]
async fn nobody_approves_a_call_that_a_question_holds_back() {
    let rig = Rig::start(json!({"guardrails": {"rules": [{"tool": "bash", "action": "ask"}]}})).await;
    let played = rig.play([ask().and_call("bash", json!({"command": "true"})), done()], PLAIN).await;
    assert_eq!(rig.questions().await.len(), 1);
    assert_eq!(rig.end_of(&rig.resume(&played.path, json!("Q1")).await).await, "success");
}

#[tokio::test]
async fn an_unattended_run_cannot_pause_for_a_question() {
    let rig = Rig::start(PLAIN).await;
    let played = rig.play([ask(), done()], json!({"context": {"disable_clarification": true}})).await;
    assert_eq!(played.ending(), "success");
    assert_has(played.result(0), "no tool named `ask_clarification`");
}
