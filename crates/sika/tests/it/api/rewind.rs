//! Going back to an earlier turn takes the files back too, and loses nothing.

use serde_json::{Value, json};
use sika_testkit::{Gate, Turn};

use super::column;
use crate::agent::rig::*;

/// A rig whose thread has had two turns, and the paths of their runs.
async fn two_turns() -> (Rig, [String; 2]) {
    let rig = Rig::start(PLAIN).await;
    let first = "echo one > a.txt; echo x > gone.txt; mkdir -p node_modules; echo 1 > node_modules/m; ln -s a.txt link; echo : > run.sh; chmod +x run.sh";
    let second = "echo two > a.txt; rm gone.txt link; mkdir -p 新/deep gone.txt; echo b > 新/deep/b.txt; echo c > gone.txt/c; echo 2 > node_modules/m; chmod -x run.sh";
    let runs = [
        rig.play([bash(first), Turn::say("First.")], PLAIN).await.path,
        rig.play([bash(second), Turn::say("Second.")], PLAIN).await.path,
    ];
    (rig, runs)
}

async fn id_of(rig: &Rig, kind: &str, place: usize) -> Value {
    rig.transcript(kind).await[place]["id"].clone()
}

/// What the workspace holds, seen from a new run.
async fn look(rig: &Rig, extra: Value) -> String {
    rig.play(
        [
            bash(
                "find . -mindepth 1 | LC_ALL=C sort | xargs; cat a.txt node_modules/m; test -x run.sh && echo runnable",
            ),
            done(),
        ],
        extra,
    )
    .await
    .result(0)
}

#[tokio::test]
async fn editing_a_turn_restores_the_files_and_the_branch_left_behind_can_be_had_back() {
    let (mut rig, _) = two_turns().await;
    let edit = json!({"human_message_id": id_of(&rig, "human", 1).await, "replacement_text": "other words"});
    let prepared = rig.ok("POST", &rig.at("/runs/edit-regenerate/prepare"), edit).await;
    let seen = look(&rig, json!({"checkpoint": prepared["checkpoint"]})).await;
    assert_has(seen, "./a.txt ./gone.txt ./link ./node_modules ./node_modules/m ./run.sh\none\n2\nrunnable");
    assert!(!rig.said().await.contains(&"Second.".into()));
    assert_eq!(column(&rig.ok("GET", &rig.at("/messages"), PLAIN).await, "event_type").len(), 8);

    rig.server.restart().await;
    let left = &rig.ok("GET", &rig.at("/branches"), PLAIN).await[1];
    rig.ok("POST", &rig.at("/state"), json!({"checkpoint_id": left["checkpoint_id"]})).await;
    assert_eq!(rig.said().await.last().map(String::as_str), Some("Second."));
    assert_eq!(rig.file("a.txt").await.as_deref(), Some("two\n"));
    assert_eq!(rig.file("gone.txt/c").await.as_deref(), Some("c\n"));
    assert_eq!(items(&rig.ok("GET", &rig.at("/runs"), PLAIN).await).len(), 3, "going back is no run");
}

#[tokio::test]
async fn regenerating_starts_from_the_users_own_edits_and_untouched_uploads() {
    let rig = Rig::start(PLAIN).await;
    rig.play([write("a.txt", "by the agent"), done()], PLAIN).await;
    let edit = json!({"content": "by hand", "expected_sha256": sika::BlobId::of(b"by the agent")});
    rig.ok("PUT", &rig.at("/artifacts/mnt/user-data/workspace/a.txt"), edit.clone()).await;
    assert_eq!(rig.call("PUT", &rig.at("/artifacts/mnt/user-data/workspace/a.txt"), edit).await.0, 412);
    rig.server.upload(&rig.thread, &[("data.csv", "1,2")]).await;
    let spoil =
        rig.play([bash("cat a.txt ../uploads/*; echo spoilt | tee a.txt > ../uploads/data.csv"), done()], PLAIN).await;
    rig.server.upload(&rig.thread, &[("later.csv", "3,4")]).await;

    let prepared =
        rig.ok("POST", &rig.at("/runs/regenerate/prepare"), json!({"message_id": id_of(&rig, "ai", 3).await})).await;
    assert_eq!(prepared["target_run_id"], spoil.run["run_id"]);
    let values = rig
        .ok("POST", &rig.at("/runs/wait"), json!({"input": prepared["input"], "checkpoint": prepared["checkpoint"]}))
        .await;
    assert_eq!(items(&values["messages"]).len(), 8);
    assert_has(text(&values["messages"][6]["content"]), "by hand1,23,4");
    assert_eq!(rig.ok("GET", &rig.at("/token-usage"), PLAIN).await["total_runs"], 3, "what was left behind still cost");
}

#[tokio::test]
async fn a_fork_has_the_files_of_its_turn_and_outlives_its_original() {
    let (mut rig, _) = two_turns().await;
    let child = rig.model.script([Turn::say("Found.")]);
    rig.play([delegate("coder", [&child]), done()], mode("ultra")).await;
    let fork =
        rig.ok("POST", &rig.at("/branches"), json!({"message_id": id_of(&rig, "ai", 0).await, "title": "Aside"})).await;
    let copy = rig.ok("POST", &rig.at("/copy"), PLAIN).await;
    rig.ok("DELETE", &rig.at(""), PLAIN).await;
    assert!(!rig.home.data_dir().join("threads").join(&rig.thread).exists());

    rig.thread = text(&fork["thread_id"]).into();
    assert_eq!((rig.said().await.len(), rig.state().await["values"]["title"].clone()), (4, json!("Aside")));
    assert_has(look(&rig, PLAIN).await, "./a.txt ./gone.txt ./link ./run.sh\none");

    rig.thread = text(&copy["thread_id"]).into();
    let child = rig.transcript("tool").await[2]["additional_kwargs"]["subagent_thread_id"].clone();
    assert_eq!(rig.server.messages(text(&child)).await[1]["content"], "Found.");
    let prepared =
        rig.ok("POST", &rig.at("/runs/regenerate/prepare"), json!({"message_id": id_of(&rig, "human", 1).await})).await;
    assert_has(look(&rig, json!({"checkpoint": prepared["checkpoint"]})).await, "\none");
}

#[tokio::test]
async fn rolling_back_undoes_the_running_turn_and_its_files() {
    for by_strategy in [true, false] {
        let rig = Rig::start(PLAIN).await;
        rig.play([write("a.txt", "kept"), Turn::say("Kept.")], PLAIN).await;
        let (script, path) =
            rig.begin([bash("echo spoilt > a.txt; echo new > b.txt"), done().hold(&Gate::new())], PLAIN).await;
        script.reached(1).await;
        if by_strategy {
            rig.play([Turn::say("Instead.")], json!({"multitask_strategy": "rollback"})).await;
        } else {
            rig.ok("POST", &format!("{path}/cancel?action=rollback&wait=1"), PLAIN).await;
        }
        assert_eq!(rig.end_of(&path).await, "cancelled");
        assert_eq!(rig.said().await.len(), if by_strategy { 6 } else { 4 });
        assert_eq!((rig.file("a.txt").await.as_deref(), rig.file("b.txt").await), (Some("kept"), None));
    }
}

#[tokio::test]
async fn each_turn_has_a_diff() {
    let (rig, runs) = two_turns().await;
    let changes = rig.ok("GET", &format!("{}/workspace-changes", runs[1]), PLAIN).await;
    let names: Vec<String> =
        column(&changes["files"], "path").iter().map(|path| path.replace("/mnt/user-data/workspace/", "")).collect();
    assert_eq!(names, ["a.txt", "gone.txt", "gone.txt/c", "link", "新/deep/b.txt"]);
    assert_eq!(column(&changes["files"], "status"), ["modified", "deleted", "created", "deleted", "created"]);
    assert_has(text(&changes["files"][0]["diff"]), "-one\n+two\n");
    assert_eq!((&changes["summary"]["additions"], &changes["summary"]["deletions"]), (&json!(3), &json!(2)));

    let idle = rig.play([bash("touch a.txt"), done()], PLAIN).await;
    assert_eq!(rig.ok("GET", &format!("{}/workspace-changes", idle.path), PLAIN).await["available"], false);
}

#[tokio::test]
async fn naming_the_latest_checkpoint_seen_is_an_ordinary_message() {
    let rig = Rig::start(PLAIN).await;
    rig.play([bash("sleep 1000 & echo $! > pid"), done()], PLAIN).await;
    let seen = rig.state().await["checkpoint"].clone();
    rig.ok("POST", &rig.at("/state"), json!({"values": {"title": "Renamed"}})).await;
    assert_has(
        rig.play([bash("kill -0 $(cat pid) && echo alive"), done()], json!({"checkpoint": seen})).await.result(0),
        "alive",
    );
    assert_eq!(items(&rig.ok("GET", &rig.at("/branches"), PLAIN).await).len(), 1);
    assert_eq!(rig.call("POST", &rig.at("/runs"), json!({"checkpoint_id": "999"})).await.0, 404);
}
