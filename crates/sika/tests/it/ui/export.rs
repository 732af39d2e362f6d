use serde_json::{Value, json};
use sika_testkit::{Home, ScriptedModel, Turn};

use super::{bash, items, play, text};
use crate::SIKA;

#[tokio::test]
async fn a_thread_downloads_as_markdown_and_as_json() {
    let model = ScriptedModel::start().await;
    let server = Home::new(&model).serve(SIKA).await;
    model.script_for("销售/报告", [bash("echo `true`"), Turn::say("Cut off:\n```rust\nfn").reasoning("Private.")]);
    model.script_for("Thanks", [Turn::say("Welcome.")]);
    let thread = server.thread().await;
    for prompt in ["销售/报告 \"Q1\"", "Thanks"] {
        play(&server, &thread, prompt, Value::Null).await;
    }
    let path = format!("/api/threads/{thread}/export");
    let response = server.request("GET", &path).send().await.unwrap();
    let name = "%E9%94%80%E5%94%AE-%E6%8A%A5%E5%91%8A-Q1.md";
    assert_eq!(response.headers()["content-disposition"], format!("attachment; filename*=UTF-8''{name}"));
    let page = response.text().await.unwrap();
    let (head, body) = page.split_once(" UTC\n").unwrap();
    assert!(head.starts_with("# 销售/报告 \"Q1\"\n\n20"), "{head}");
    let first = "\n## User\n\n销售/报告 \"Q1\"\n\n## Sika\n\n- `` bash echo `true` ``\n\nCut off:\n```rust\nfn\n```\n";
    assert_eq!(body, format!("{first}\n## User\n\nThanks\n\n## Sika\n\nWelcome.\n"));

    let (_, document) = server.get(&format!("{path}?format=json")).await;
    let kinds: Vec<_> = items(&document["messages"]).iter().map(|message| text(&message["type"])).collect();
    assert_eq!((kinds, &document["thread_id"]), (vec!["human", "ai", "tool", "ai", "human", "ai"], &json!(thread)));
    assert_eq!(server.get(&format!("{path}?format=pdf")).await.0, 422);
    assert_eq!(server.get("/api/threads/none/export").await.0, 404);
}
