//! `sika doctor`.

use serde_json::json;
use sika_testkit::{Fault, Home, ScriptedModel, Turn};

use super::{always, home};
use crate::spine::rig::{Exit, sika};

const PROBE: &str = "Call the echo tool";

fn line<'a>(ran: &'a Exit, subject: &str) -> &'a str {
    let found = ran.out.lines().find(|line| line.get(5..).is_some_and(|rest| rest.starts_with(subject)));
    found.unwrap_or_else(|| panic!("no finding on {subject}:\n{}{}", ran.out, ran.err))
}

fn echoes(provider: &ScriptedModel) {
    provider.script_for(PROBE, [Turn::call("echo", json!({"word": "sika"}))]);
}

#[tokio::test]
async fn a_sound_set_up_passes() {
    let provider = ScriptedModel::start().await;
    echoes(&provider);
    let ran = Exit::of(&mut sika(&Home::new(&provider).with_model(json!({"context_window": 9000})), &["doctor"])).await;
    for subject in ["config", "data folder", "model scripted"] {
        assert!(line(&ran, subject).starts_with("ok"), "{}", ran.out);
    }
    assert!(line(&ran, "model scripted").ends_with("9000 tokens"));
    // Whether there can be a sandbox depends on the machine.
    assert_eq!(ran.code == Some(0), line(&ran, "sandbox").starts_with("ok"));
}

#[tokio::test]
async fn each_model_is_tried_by_itself_and_told_how_to_mend() {
    let (good, chatty, locked) = tokio::join!(ScriptedModel::start(), ScriptedModel::start(), ScriptedModel::start());
    echoes(&good);
    locked.script_for(PROBE, [always(Fault::Status(401))]);
    let home = home(&[("locked", &locked), ("chatty", &chatty), ("good", &good)], json!({"model_fallbacks": ["good"]}));
    let ran = Exit::of(&mut sika(&home, &["doctor"])).await;
    assert_eq!(ran.code, Some(1));
    for (name, mark, advice) in
        [("good", "ok", "set `context_window`"), ("chatty", "FAIL", "no tool call"), ("locked", "FAIL", "`api_key`")]
    {
        let line = line(&ran, &format!("model {name}"));
        assert!(line.starts_with(mark) && line.contains(advice), "{line}");
    }
}

#[tokio::test]
async fn a_broken_set_up_is_named() {
    let provider = ScriptedModel::start().await;
    let commented = Home::empty(&provider);
    commented.write("config.yaml", "models:\n  # - name: one\n");
    let blocked = Home::new(&provider);
    blocked.write(".sika", "a file where the data folder should be");
    for (home, cause) in [
        (Home::empty(&provider), "OPENAI_API_KEY"),
        (commented, "OPENAI_API_KEY"),
        (Home::new(&provider).with_model(json!({"api_key": "$UNSET_KEY"})), "UNSET_KEY"),
        (blocked, ".sika"),
    ] {
        let ran = Exit::of(&mut sika(&home, &["doctor"])).await;
        let failures = ran.out.split_once("FAIL").map_or("", |(_, rest)| rest);
        assert!(ran.code == Some(1) && failures.contains(cause), "{}{}", ran.out, ran.err);
    }
}
