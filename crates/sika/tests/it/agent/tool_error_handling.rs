use serde_json::json;
use sika_testkit::*;

use super::rig::*;

#[tokio::test]
async fn every_bad_call_gets_a_result_that_the_model_can_act_on() {
    let cases = [
        (Turn::call("teleport", json!({})), "no tool named `teleport`. The tools are: "),
        (Turn::raw_call("ls", "{path: ."), "not a valid JSON object"),
        (Turn::call("read_file", json!({})), "missing field `path`"),
        (Turn::call("read_file", json!({"path": "a", "start_line": "soon"})), "`start_line`"),
        (read("missing"), "missing"),
    ];
    let rig = Rig::start(PLAIN).await;
    let played = rig.play(cases.iter().map(|case| case.0.clone()).chain([done()]), PLAIN).await;
    assert_eq!(played.ending(), "success");
    for (step, (result, (_, expected))) in rig.transcript("tool").await.iter().zip(&cases).enumerate() {
        assert_has(played.result(step), expected);
        assert_eq!(result["status"], "error");
    }
}
