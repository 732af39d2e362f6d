//! `allowed-tools` and `required-secrets`.

use serde_json::json;

use super::load;
use crate::agent::rig::*;

const TOKEN: &str = "token-5c1e9b7a";

#[tokio::test]
async fn allowed_tools_hold_from_loading_until_the_next_message() {
    let rig = Rig::start(PLAIN).await;
    rig.skill("careful", "allowed-tools: Read Write task");
    rig.skill("shell", "allowed-tools: [Bash(git:*)]");
    let child = rig.model.script([bash("echo 3"), done()]);
    let turns = [bash("echo 1"), load("careful"), bash("echo 2"), write("a", "b"), delegate("coder", [&child]), done()];
    let played = rig.play(turns, mode("ultra")).await;
    assert_eq!((played.result(0).trim(), rig.file("a").await), ("1", Some("b".into())));
    assert_has(played.result(2), "`careful` does not allow `bash`");
    assert_has(&child.results(0)[0], "does not allow");

    let next = rig.play([bash("echo 4"), load("careful"), load("shell"), bash("echo 5"), done()], PLAIN).await;
    assert_eq!((next.result(0).trim(), next.result(3).trim()), ("4", "5"));
    let called = rig.play_after("/careful ", [load("shell"), load("careful"), bash("echo 6"), done()]).await;
    assert_has(called.result(2), "does not allow");
}

#[tokio::test]
async fn a_secret_reaches_commands_once_its_skill_is_loaded_and_is_never_stored() {
    let rig = Rig::start(PLAIN).await;
    rig.skill("erp", "required-secrets: [ERP_TOKEN, SCRIPTED_KEY]");
    let print = || bash("echo ${#ERP_TOKEN} ${#SCRIPTED_KEY} ${#OTHER} $ERP_TOKEN");
    let body = json!({"config": {"context": {"secrets": {"ERP_TOKEN": TOKEN, "OTHER": "undeclared"}}}});
    let played = rig.play([print(), load("erp"), print(), done()], body).await;
    assert_eq!((played.result(0).trim(), played.result(2).trim()), ("0 0 0", "14 0 0 [secret ERP_TOKEN]"));
    assert_has(last_seen(&played.script), "$SCRIPTED_KEY is not set");
    assert_eq!(rig.play([print(), done()], PLAIN).await.result(0).trim(), "0 0 0");

    let found = std::process::Command::new("grep").args(["-r", TOKEN]).arg(rig.home.data_dir()).output().unwrap();
    assert_eq!(found.status.code(), Some(1), "{found:?}");
    assert_lacks(rig.server.log(), TOKEN);
}

#[tokio::test]
async fn a_secret_outlasts_a_pause_for_approval() {
    let rig = Rig::start(json!({"guardrails": {"rules": [{"tool": "bash", "action": "ask"}]}})).await;
    rig.skill("erp", "required-secrets: [A]");
    let turns = [load("erp"), bash("echo ${#A}"), done()];
    let played = rig.play(turns, json!({"context": {"secrets": {"A": TOKEN}}})).await;
    assert_eq!(rig.end_of(&rig.resume(&played.path, json!("approve")).await).await, "success");
    assert_eq!(played.result(1).trim(), "14");
}

#[tokio::test]
async fn a_skill_can_keep_its_secret_for_when_the_user_calls_it() {
    let rig = Rig::start(json!({"skills": {"secrets": {"PAY": TOKEN}}})).await;
    rig.skill("pay", "required-secrets: [PAY]\nsecrets-autonomous: false");
    for (start, length) in [("", "0"), ("/pay ", "14"), ("", "0")] {
        assert_eq!(rig.play_after(start, [load("pay"), bash("echo ${#PAY}"), done()]).await.result(1).trim(), length);
    }
}
