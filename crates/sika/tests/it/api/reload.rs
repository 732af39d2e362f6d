//! Editing the config under a running server.

use serde_json::json;

use super::column;
use crate::agent::rig::*;

#[tokio::test]
async fn a_good_edit_takes_effect_and_a_bad_one_is_named() {
    let mut rig = Rig::start(PLAIN).await;
    rig.home =
        rig.home.clone().with_config(json!({"guardrails": {"denied_tools": ["bash"]}, "titel": {"max_words": 3}}));
    assert_has(rig.play([bash("true"), done()], PLAIN).await.result(0), "denied");
    assert_has(rig.ok("GET", "/api/status", PLAIN).await["config_problems"].to_string(), "did you mean `title`");

    for (broken, cause) in [("models:\n  - name: a\n   model: b\n", "line 3"), ("", "empty")] {
        rig.home.write("config.yaml", broken);
        assert_has(rig.play([bash("true"), done()], PLAIN).await.result(0), "denied");
        assert_has(rig.ok("GET", "/api/status", PLAIN).await["config_problems"][0].to_string(), cause);
    }
    rig.home = rig
        .home
        .clone()
        .with_model(json!({"name": "renamed"}))
        .with_config(json!({"sandbox": {"bash_command_timeout": 5}}));
    assert_eq!(column(&rig.ok("GET", "/api/models", PLAIN).await["models"], "name"), ["renamed"]);
    assert_has(rig.ok("GET", "/api/status", PLAIN).await["config_problems"][0].to_string(), "need a restart");
}
