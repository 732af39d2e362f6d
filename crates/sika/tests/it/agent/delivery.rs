use serde_json::json;
use sika_testkit::*;

use super::rig::*;

#[tokio::test]
async fn outputs_are_handed_over_even_if_the_run_fails_first() {
    let rig = Rig::start(PLAIN).await;
    let turns =
        [write("/mnt/user-data/outputs/报告.md", "x"), write("scratch", "x"), done().faults([Fault::Status(400)])];
    assert_eq!(rig.play(turns, PLAIN).await.run["status"], "error");
    assert_eq!(rig.state().await["values"]["artifacts"], json!(["/mnt/user-data/outputs/报告.md"]));
}
