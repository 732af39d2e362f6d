//! Finding threads, and their lifetime.

use serde_json::{Value, json};
use sika_testkit::{Gate, Turn, patiently};

use super::column;
use crate::agent::rig::*;

async fn found(rig: &Rig, search: Value) -> Vec<String> {
    let ids = column(&rig.ok("POST", "/api/threads/search", search.clone()).await, "thread_id");
    assert!(search.get("limit").is_some() || rig.ok("POST", "/api/threads/count", search).await == ids.len());
    ids
}

#[tokio::test]
async fn every_filter_is_honoured_or_refused() {
    let mut rig = Rig::start(PLAIN).await;
    rig.ok("DELETE", &rig.at(""), PLAIN).await;
    let threads = [
        ("a", "Q1 销售报告", json!({"team": {"name": "x", "size": 3}, "tags": ["red", "blue"]})),
        ("b", "100% done", json!({"team": {"name": "y"}, "tags": ["red"]})),
        ("c", "Plans for q1", json!({"team": "x"})),
    ];
    for (id, title, metadata) in threads {
        rig.thread = id.into();
        rig.ok("POST", "/api/threads", json!({"thread_id": id, "metadata": metadata})).await;
        rig.ok("POST", &rig.at("/state"), json!({"values": {"title": title}})).await;
    }
    rig.begin([Turn::say("…").hold(&Gate::new())], PLAIN).await;
    rig.ok("PATCH", "/api/threads/a", json!({"metadata": {"deerflow_pinned": true}})).await;
    let cases = [
        (json!({}), "acb"),
        (json!({"sort_by": "thread_id", "sort_order": "asc", "offset": 1, "limit": 1}), "b"),
        (json!({"metadata": {"team": {"name": "x"}}}), "a"),
        (json!({"metadata": {"tags": ["red"]}}), "ab"),
        (json!({"metadata": {"team": "x"}, "status": "idle"}), ""),
        (json!({"status": "busy"}), "c"),
        (json!({"ids": ["b", "c", "none"], "status": "idle"}), "b"),
        (json!({"ids": []}), ""),
        (json!({"query": "q1"}), "ac"),
        (json!({"query": "销售 Q1"}), "a"),
        (json!({"query": "%"}), "b"),
        (json!({"values": {"title": "100% done"}}), "b"),
    ];
    for (search, ids) in cases {
        assert_eq!(found(&rig, search.clone()).await.concat(), ids, "{search}");
    }
    let brief = rig.ok("POST", "/api/threads/search", json!({"select": ["values"], "limit": 1})).await;
    assert_eq!(brief, json!([{"values": {"title": "Q1 销售报告"}}]));
    for refused in [
        json!({"extract": {"a": "b"}}),
        json!({"values": {"todos": []}}),
        json!({"select": ["colour"]}),
        json!({"limit": 1001}),
    ] {
        assert_eq!(rig.call("POST", "/api/threads/search", refused).await.0, 422);
    }
}

#[tokio::test]
async fn a_thread_is_deleted_with_its_files_once_its_time_is_up() {
    let mut rig = Rig::start(PLAIN).await;
    let kept = rig.server.thread().await;
    rig.server.upload(&rig.thread, &[("a.txt", "x")]).await;
    rig.ok("PATCH", &rig.at(""), json!({"metadata": {}, "ttl": {"ttl": 1e-9, "strategy": "delete"}})).await;
    rig.server.restart().await;
    let folder = rig.home.data_dir().join("threads").join(&rig.thread);
    patiently("the sweep", async {
        while folder.exists() {
            rig.server.get("/health").await;
        }
    })
    .await;
    assert_eq!(found(&rig, json!({})).await, [kept]);
}

#[tokio::test]
async fn an_upload_may_come_before_its_thread() {
    let rig = Rig::start(json!({"uploads": {"max_file_size": 4}})).await;
    assert_eq!(rig.server.upload("early", &[("a.txt", "too long")]).await.0, 413);
    assert_eq!(rig.server.get("/api/threads/early").await.0, 404);
    let (_, uploaded) = rig.server.upload("early", &[("a.txt", "x")]).await;
    assert_lacks(uploaded.to_string(), &rig.home.path().display().to_string());
    let thread = rig.ok("POST", "/api/threads", json!({"thread_id": "early", "metadata": {"agent_name": "x"}})).await;
    assert_eq!(thread["metadata"]["agent_name"], "x");
}
