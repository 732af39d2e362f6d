use serde_json::{Value, json};
use sika_testkit::{Api, Home, ScriptedModel};

use super::text;
use crate::SIKA;

/// Returns the paths of the thread and the run.
async fn start(server: &Api) -> (String, String) {
    let (status, started) = server.post("/api/example", Value::Null).await;
    assert_eq!(status, 200, "{started}");
    let thread = format!("/api/threads/{}", text(&started["thread_id"]));
    (thread.clone(), format!("{thread}/runs/{}", text(&started["run_id"])))
}

async fn assert_reported(server: &Api, thread: &str, run: &str) {
    assert_eq!(server.settled(run).await["status"], "success");
    let (_, report) = server.get(&format!("{thread}/artifacts/mnt/user-data/outputs/report.md")).await;
    assert!(text(&report).contains("| East | 1108.00 |"), "{report}");
}

#[tokio::test]
async fn it_runs_with_no_model_and_a_further_message_asks_for_one() {
    let server = Home::empty(&ScriptedModel::start().await).serve(SIKA).await;
    let (thread, run) = start(&server).await;
    assert_reported(&server, &thread, &run).await;
    assert_eq!(server.post(&format!("{thread}/runs"), Api::run_body("And by product?", Value::Null)).await.0, 503);
    assert_eq!(server.get("/api/models").await.1["models"], json!([]));
}

#[tokio::test]
async fn a_restart_resumes_it_with_no_model() {
    let home = Home::empty(&ScriptedModel::start().await).with_config(json!({"runs": {"max_concurrent": 1}}));
    let mut server = home.serve(SIKA).await;
    // With room for one, most of them are still waiting when the server is killed.
    let runs = futures::future::join_all((0..6).map(|_| start(&server))).await;
    server.restart().await;
    let mut finished = 0;
    for (thread, run) in &runs {
        let ended = server.settled(run).await;
        if ended["status"] == "success" {
            assert_reported(&server, thread, run).await;
            finished += 1;
        }
    }
    // The one whose command was cut short says so, and ends.
    assert!(finished >= 5, "{finished}");
}

#[tokio::test]
async fn it_reaches_no_real_model_whatever_the_config() {
    let model = ScriptedModel::start().await;
    let config = json!({
        "model_roles": {"chores": "scripted", "execution": "scripted"},
        "model_fallbacks": ["scripted"],
        "model_routing": {"enabled": true, "cheap": "scripted"},
        "summarization": {"trigger": [{"type": "messages", "value": 3}], "keep": {"type": "messages", "value": 1}},
    });
    let home = Home::new(&model).with_config(config);
    let server = home.serve(SIKA).await;
    let (thread, run) = start(&server).await;
    assert_reported(&server, &thread, &run).await;

    home.with_config(json!({"guardrails": {"denied_tools": ["bash"]}}));
    let (_, run) = start(&server).await;
    let end = server.rejoin(&run, None).await.collect().await.pop().unwrap().data;
    assert!(text(&end["message"]).contains("cannot go on, because `bash` failed"), "{end}");
    assert_eq!(model.side_requests(), [] as [Value; 0]);
}
