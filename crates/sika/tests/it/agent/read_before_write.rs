use serde_json::json;
use sika_testkit::*;

use super::rig::*;

fn replace(old: &str, new: &str) -> Turn {
    Turn::call("str_replace", json!({"path": "a", "old_str": old, "new_str": new}))
}

#[tokio::test]
async fn a_file_that_is_unseen_or_has_changed_is_not_overwritten() {
    let rig = Rig::start(PLAIN).await;
    let turns =
        [bash("echo one > a"), write("a", "lost"), read("./a"), bash("echo two >> a"), replace("one", "1"), done()];
    let played = rig.play(turns, PLAIN).await;
    assert_has(played.result(1), "you have not read it");
    assert_has(played.result(4), "has changed since you read it");
    assert_eq!(rig.file("a").await.unwrap(), "one\ntwo\n");
}

#[tokio::test]
async fn the_agents_own_writes_count_as_seen_even_after_a_restart() {
    let mut rig = Rig::start(PLAIN).await;
    rig.play([write("a", "one two"), replace("one", "1"), done()], PLAIN).await;
    rig.server.restart().await;
    rig.play([replace("two", "2"), done()], PLAIN).await;
    assert_eq!(rig.file("a").await.unwrap(), "1 2");
}

#[tokio::test]
async fn of_sub_agents_that_rewrite_one_file_at_once_all_but_one_must_read_it_again() {
    let (rig, gate) = (Rig::start(json!({"subagents": {"max_concurrent": 16}})).await, Gate::new());
    let versions: [String; 16] = std::array::from_fn(|number| format!("version {number}"));
    let children =
        versions.each_ref().map(|version| rig.model.script([read("a"), write("a", version).hold(&gate), done()]));
    let (_, path) = rig.begin([write("a", "old"), delegate("coder", &children), done()], mode("ultra")).await;
    for child in &children {
        child.reached(1).await;
    }
    gate.open();
    assert_eq!(rig.end_of(&path).await, "success");
    let kept = rig.file("a").await.unwrap();
    for (child, version) in children.iter().zip(versions) {
        assert_has(&child.results(1)[0], if version == kept { "Wrote" } else { "has changed since" });
    }
}
