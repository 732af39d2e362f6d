use serde_json::json;
use sika_testkit::*;

use super::rig::*;

#[tokio::test]
async fn modes_set_effort_planning_and_delegation() {
    let thinks = json!({"supports_thinking": true, "supports_reasoning_effort": true});
    let rig = Rig::with(PLAIN, |home, _| home.with_model(thinks)).await;
    for (name, effort, plans, delegates) in
        [("thinking", "low", false, false), ("pro", "medium", true, false), ("ultra", "high", true, true)]
    {
        let script = rig.play([done()], mode(name)).await.script;
        let has = |tool: &str| offered(&script).contains(&tool.into());
        assert_eq!((has("write_todos"), has("task")), (plans, delegates), "{name}");
        assert_eq!(script.requests()[0]["reasoning_effort"], effort);
    }
    let flash = rig.play([done()], mode("flash")).await.script;
    assert_lacks(offered(&flash).join(" "), "write_todos");
    assert!(!["low", "medium", "high"].contains(&text(&flash.requests()[0]["reasoning_effort"])));
}

#[tokio::test]
async fn a_paused_run_goes_on_after_a_restart_and_repeats_nothing() {
    let (mut rig, gate) = (Rig::start(PLAIN).await, Gate::new());
    let turns = [bash("echo one >> log"), bash("echo two >> log").hold(&gate), done()];
    let (script, path) = rig.begin(turns, mode("pro")).await;
    script.reached(1).await;
    rig.signal(&path, "pause").await;
    gate.open();
    assert_eq!(rig.end_of(&path).await, "paused");
    assert_eq!(rig.file("log").await.unwrap(), "one\n");

    rig.server.restart().await;
    assert_eq!(rig.end_of(&rig.resume(&path, PLAIN).await).await, "success");
    assert_eq!(rig.file("log").await.unwrap(), "one\ntwo\n");
    let requests = script.requests();
    assert_eq!((requests.len(), &requests[2]["tools"]), (3, &requests[0]["tools"]));
}

#[tokio::test]
async fn a_message_sent_during_a_run_reaches_its_next_step() {
    // Whether that step is more work, or was going to be the end.
    for first in [write("a", "x"), Turn::say("All set.")] {
        let (rig, gate) = (Rig::start(PLAIN).await, Gate::new());
        let (script, path) = rig.begin([first.hold(&gate), done()], PLAIN).await;
        script.reached(0).await;
        let steering = rig.server.start(&rig.thread, "Use euros.", json!({"multitask_strategy": "steer"})).await;
        gate.open();
        assert_eq!(rig.server.settled(&path).await["llm_call_count"], 2);
        assert_eq!(rig.end_of(&steering).await, "success");
        assert_eq!(last_seen(&script).matches("Use euros.").count(), 1);
        assert_eq!(script.requests().len(), 2);
    }
}

#[tokio::test]
async fn a_steering_message_outlives_a_cancel() {
    let rig = Rig::start(PLAIN).await;
    let (first, path) = rig.begin([done().hold(&Gate::new())], PLAIN).await;
    first.reached(0).await;
    let (second, steering) = rig.begin([done()], json!({"multitask_strategy": "steer"})).await;
    rig.signal(&path, "cancel").await;
    assert_eq!((rig.end_of(&steering).await, second.requests().len()), ("success".into(), 1));
}
