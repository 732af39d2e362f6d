use serde_json::json;
use sika_testkit::*;

use super::rig::*;

#[tokio::test]
async fn calls_beyond_the_limit_wait_their_turn_and_each_end_is_heard_at_once() {
    let rig = Rig::start(json!({"subagents": {"max_concurrent": 2}})).await;
    let gates = [(); 4].map(|()| Gate::new());
    let children: Vec<_> = gates.iter().map(|gate| rig.model.script([done().hold(gate)])).collect();
    let (lead, path) = rig.begin([delegate("coder", &children), done()], mode("ultra")).await;
    let mut events = rig.server.rejoin(&path, None).await;
    children[0].reached(0).await;
    children[1].reached(0).await;
    assert_eq!(children[2].attempts(0), 0);

    gates[1].open();
    next_custom(&mut events, "task_completed").await;
    children[2].reached(0).await;
    assert_eq!(children[3].attempts(0), 0);
    gates.iter().for_each(Gate::open);
    assert_eq!(rig.end_of(&path).await, "success");
    assert_eq!(lead.results(0), ["Task Succeeded. Result: Done."; 4]);
}

#[tokio::test]
async fn a_run_gets_fifty_sub_agents_and_is_told_when_they_are_used_up() {
    let rig = Rig::start(PLAIN).await;
    let child = rig.model.script([done()]).without_bodies();
    let results = rig.play([delegate("coder", [&child; 51]), done()], mode("ultra")).await.script.results(0);
    assert_eq!(results.iter().filter(|result| result.starts_with("Task Succeeded")).count(), 50);
    assert_has(results.concat(), "used all its 50 sub-agents");
}
