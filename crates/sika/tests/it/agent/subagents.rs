use serde_json::json;
use sika_testkit::*;

use super::rig::*;

async fn statuses(rig: &Rig) -> Vec<String> {
    let status = |result: &serde_json::Value| text(&result["additional_kwargs"]["subagent_status"]).into();
    rig.transcript("tool").await.iter().map(status).collect()
}

#[tokio::test]
async fn a_child_shares_the_files_but_not_the_conversation_or_the_stream() {
    let rig = Rig::start(PLAIN).await;
    let child = rig.model.script([write("a", "by the child"), Turn::say("Written.")]);
    let extra = json!({"context": {"mode": "ultra"}, "stream_subgraphs": true, "stream_mode": ["messages-tuple", "custom", "values"]});
    let played = rig.play([delegate("general-purpose", [&child]), read("a"), done()], extra).await;
    assert_eq!((played.result(0), played.answer()), ("Task Succeeded. Result: Written.".into(), "Done.".into()));
    assert_has(played.result(1), "by the child");
    assert_lacks(last_seen(&child), &played.script.prompt());

    assert_eq!(played.custom("task_running").len(), 3);
    assert!(
        played
            .events
            .iter()
            .any(|event| event.event.starts_with("messages|") && event.data[0]["content"] == "Written.")
    );
    for state in played.events.iter().filter(|event| event.event == "values") {
        assert_eq!(state.data["messages"][0]["content"], played.script.prompt());
    }
    assert_eq!(rig.transcript("ai").await.len(), 3);
}

#[tokio::test]
async fn each_kind_has_its_own_tools_prompt_and_model() {
    let scribe = json!({"description": "takes minutes", "system_prompt": "Be formal.", "tools": ["read_file", "task"], "model": "other"});
    let rig = Rig::with_other_model(json!({"subagents": {"custom_agents": {"scribe": scribe}}})).await;
    for kind in ["general-purpose", "bash", "researcher", "coder", "analyst", "scribe"] {
        let child = rig.model.script([done()]);
        let lead = rig.play([delegate(kind, [&child]), done()], mode("ultra")).await.script;
        assert_has(last_seen(&lead), &format!("- {kind}: "));
        let (tools, is_scribe) = (offered(&child), kind == "scribe");
        assert!(tools.iter().all(|tool| offered(&lead).contains(tool)), "{kind}");
        for tool in ["task", "ask_clarification", "present_files"] {
            assert!(!tools.contains(&tool.into()), "{kind} has {tool}");
        }
        assert_eq!(tools.contains(&"bash".into()), !is_scribe && kind != "researcher", "{kind}");
        assert_eq!(last_seen(&child).contains("Be formal."), is_scribe);
        assert_eq!(child.requests()[0]["model"] == "other", is_scribe);
    }
}

#[tokio::test]
async fn a_call_that_cannot_be_carried_out_says_why() {
    let rig = Rig::start(PLAIN).await;
    let calls =
        Turn::call("task", json!({"prompt": "Go", "subagent_type": "poet"})).and_call("task", json!({"prompt": " "}));
    let played = rig.play([calls, done()], mode("ultra")).await;
    assert_has(played.result(0), "no sub-agent `poet`. There are: analyst, bash");
    assert_has(played.result(0), "`prompt` is empty");
}

#[tokio::test]
async fn a_childs_failure_or_time_out_is_reported_as_such() {
    let rig = Rig::start(json!({"subagents": {"agents": {"bash": {"timeout_seconds": 1}}}})).await;
    let failing = rig.model.script([done().faults([Fault::Status(401)])]);
    let slow = rig.model.script([done().hold(&Gate::new())]);
    let played = rig.play([delegate("coder", [&failing]), delegate("bash", [&slow]), done()], mode("ultra")).await;
    assert_has(played.result(0), "Task failed");
    assert_has(played.result(1), "Task timed out");
    assert_eq!((played.ending(), statuses(&rig).await), ("success", vec!["failed".into(), "timed_out".into()]));
}

#[tokio::test]
async fn a_child_is_guarded_against_loops_turns_and_overflow_like_its_lead() {
    let rig = Rig::windowed(12_000, json!({"subagents": {"agents": {"analyst": {"max_turns": 2}}}})).await;
    let looping = rig.model.script([read("missing")]);
    let long = rig.model.script(long_job(40).chain([done()]));
    let endless = rig.model.script(chores(9));
    let turns = [delegate("coder", [&looping, &long]), delegate("analyst", [&endless]), done()];
    let played = rig.play(turns, mode("ultra")).await;
    assert_has(played.result(0), "kept repeating");
    assert_has(played.result(0), "Task Succeeded");
    assert_has(played.result(1), "limit of 2 model turns");
    assert_eq!((looping.requests().len(), rig.model.refusals()), (5, vec![]));
}

#[tokio::test]
async fn cancelling_the_lead_ends_its_children_for_good() {
    let (mut rig, gate) = (Rig::start(json!({"subagents": {"max_concurrent": 1}})).await, Gate::new());
    let children = [(); 2].map(|()| rig.model.script([write("a", "x").hold(&gate), done()]));
    let (_, path) = rig.begin([delegate("coder", &children), done()], mode("ultra")).await;
    children[0].reached(0).await;
    rig.signal(&path, "cancel").await;
    assert_eq!(rig.end_of(&path).await, "cancelled");
    gate.open();
    rig.server.restart().await;
    assert_eq!(statuses(&rig).await, ["cancelled"; 2]);
    assert_eq!(rig.play([done()], mode("ultra")).await.ending(), "success");
    assert_eq!((children[0].requests().len(), children[1].requests().len(), rig.file("a").await), (1, 0, None));
}

#[tokio::test]
async fn children_go_on_from_where_a_crash_or_a_pause_left_them() {
    let (mut rig, gate) = (Rig::start(PLAIN).await, Gate::new());
    let quick = rig.model.script([done()]);
    let slow = rig.model.script([bash("echo one >> log"), bash("echo two >> log").hold(&gate), Turn::say("Both.")]);
    let (lead, path) = rig.begin([delegate("coder", [&quick, &slow]), done()], mode("ultra")).await;
    next_custom(&mut rig.server.rejoin(&path, None).await, "task_completed").await;
    slow.reached(1).await;
    rig.server.restart().await;
    slow.attempted(1, 2).await;
    rig.signal(&path, "pause").await;
    gate.open();
    assert_eq!((rig.end_of(&path).await, rig.file("log").await.unwrap()), ("paused".into(), "one\n".into()));

    assert_eq!(rig.end_of(&rig.resume(&path, PLAIN).await).await, "success");
    assert_eq!((quick.requests().len(), slow.attempts(0), lead.attempts(0)), (1, 1, 1));
    assert_eq!(rig.file("log").await.unwrap(), "one\ntwo\n");
    assert_has(&lead.results(0)[1], "Both.");
}
