//! A job from start to end: the command line, the config, and surviving a crash.

use sika_testkit::{Home, ScriptedModel, Turn};

use crate::SIKA;

#[tokio::test]
async fn a_served_run_streams_its_answer() {
    let model = ScriptedModel::start().await;
    let server = Home::new(&model).serve(SIKA).await;
    let script = model.script([Turn::say("Hello there.")]);
    let events = server.stream(&server.thread().await, &script.prompt(), serde_json::json!({})).await;
    assert_eq!(events.answer().await, "Hello there.");
}
