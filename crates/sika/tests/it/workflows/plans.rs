use sika_testkit::{Fault, Gate, Script, Turn};

use super::*;

fn task(id: &str, script: &Script, after: &[&str]) -> Value {
    json!({"id": id, "prompt": script.prompt(), "after": after})
}

fn plan(tasks: impl IntoIterator<Item = Value>) -> Turn {
    Turn::call("run_plan", json!({"tasks": tasks.into_iter().collect::<Vec<_>>()}))
}

#[tokio::test]
async fn tasks_run_side_by_side_get_their_predecessors_reports_and_outlive_a_kill() {
    let (mut rig, gate) = (Rig::start(PLAIN).await, Gate::new());
    let [slow, quick, next, last] =
        [Turn::say("Slow news").hold(&gate), Turn::say("Quick news"), done().hold(&gate), Turn::say("All")]
            .map(|turn| rig.model.script([turn]));
    let tasks = [
        task("last", &last, &["slow", "next"]),
        task("slow", &slow, &[]),
        task("quick", &quick, &[]),
        task("next", &next, &["quick"]),
    ];
    let (lead, path) = rig.begin([plan(tasks), done()], mode("ultra")).await;
    tokio::join!(slow.reached(0), next.reached(0));
    assert_eq!(rig.flows().await[0]["next"], json!(["slow", "next"]));
    rig.server.restart().await;
    gate.open();
    assert_eq!(rig.end_of(&path).await, "success");
    assert_has(last_seen(&next), "<report task=\"quick\">\nQuick news");
    assert_has(last_seen(&last), "Slow news");
    assert_has(lead.results(0).concat(), "## last: done\nAll");
    assert_eq!(quick.requests().len(), 1);
}

#[tokio::test]
async fn a_reviewer_sends_work_back_a_bounded_number_of_times() {
    let rig = Rig::start(PLAIN).await;
    let mends = |request: &Value| Turn::say(if seen(request).contains("Add a source") { "Cited" } else { "Bare" });
    let [good, bad, later] = [Turn::from_fn(mends), Turn::say("Bare"), done()].map(|turn| rig.model.script([turn]));
    let judge = |request: &Value| {
        Turn::say(json!({"accepted": seen(request).contains("Cited"), "feedback": "Add a source"}).to_string())
    };
    rig.model.on_side_call("acceptance criteria", Turn::from_fn(judge));
    let checked = |id, script: &Script| json!({"id": id, "prompt": script.prompt(), "criteria": "It has a source"});
    let played = rig
        .play(
            [plan([checked("good", &good), checked("bad", &bad), task("later", &later, &["good", "bad"])]), done()],
            mode("ultra"),
        )
        .await;
    for part in ["## good: done\nCited", "## bad: rejected by the reviewer\nAdd a source", "## later: not started"] {
        assert_has(played.result(0), part);
    }
    assert_eq!([good, bad, later].map(|script| script.requests().len()), [2, 3, 0]);
}

#[tokio::test]
async fn a_revised_plan_keeps_what_is_done() {
    let rig = Rig::start(PLAIN).await;
    let [one, two, broken, mended] =
        [Turn::say("First"), Turn::say("Second"), done().faults([Fault::Status(400)]), done()]
            .map(|turn| rig.model.script([turn]));
    let first = plan([task("one", &one, &[]), task("two", &two, &[]), task("three", &broken, &["one"])]);
    let revised = plan([task("two", &two, &[]), task("three", &mended, &["one", "two"])]);
    let played = rig.play([first, revised, plan([task("two", &two, &[])]), done()], mode("ultra")).await;
    assert_has(played.result(0), "## three: failed");
    assert_has(played.result(1), "## three: done");
    assert_has(last_seen(&mended), "First");
    // Once a plan has succeeded, the same task is new work.
    assert_eq!([one, two].map(|script| script.requests().len()), [1, 2]);
}

#[tokio::test]
async fn a_plan_that_cannot_work_says_why() {
    let rig = Rig::start(PLAIN).await;
    let idle = rig.model.script([done()]);
    let cases = [
        (vec![task("a", &idle, &["b"]), task("b", &idle, &["a"])], "in a circle"),
        (vec![task("a", &idle, &["z"])], "comes after `z`"),
        (vec![task("a", &idle, &[]), task("a", &idle, &[])], "the id `a` is taken"),
        ((0..51).map(|id| task(&id.to_string(), &idle, &[])).collect(), "50 sub-agents left"),
    ];
    let played = rig.play(cases.iter().map(|(tasks, _)| plan(tasks.clone())).chain([done()]), mode("ultra")).await;
    cases.iter().enumerate().for_each(|(step, (_, problem))| assert_has(played.result(step), problem));
    assert!(idle.requests().is_empty());
}
