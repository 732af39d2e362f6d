use serde_json::json;
use sika_testkit::*;

use super::rig::*;

#[tokio::test]
async fn the_sandbox_stays_warm_between_runs_until_one_is_cancelled() {
    let rig = Rig::start(PLAIN).await;
    let check =
        || bash("kill -0 $(cat job) 2>/dev/null && grep -q 600 /proc/$(cat job)/cmdline && echo alive || echo gone");
    rig.play([bash("sleep 600 >/dev/null 2>&1 & echo $! > job"), done()], PLAIN).await;
    let (script, path) = rig.begin([check(), done().hold(&Gate::new())], PLAIN).await;
    script.reached(1).await;
    assert_has(&script.results(0)[0], "alive");
    rig.signal(&path, "cancel").await;
    assert_eq!(rig.end_of(&path).await, "cancelled");
    assert_has(rig.play([check(), done()], PLAIN).await.result(0), "gone");
}

#[tokio::test]
async fn every_command_is_audited_with_no_policy_set() {
    let rig = Rig::start(PLAIN).await;
    let child = rig.model.script([bash("echo 你好; exit 3"), done()]);
    rig.play([bash("true"), write("a", "x"), delegate("bash", [&child]), done()], mode("ultra")).await;
    assert_eq!(rig.audited_actions().await, ["called", "called", "failed"]);
    let failure = &rig.audit().await[2];
    assert_eq!(failure["thread"], json!(rig.thread));
    assert_has(text(&failure["arguments"]), "echo 你好");
    assert_has(text(&failure["reason"]), "Exit code 3");
}
