//! Assistants, custom agents and the store.

use serde_json::{Value, json};
use sika_testkit::Turn;

use super::column;
use crate::agent::rig::*;

#[tokio::test]
async fn a_run_gets_the_options_of_its_assistants_current_version() {
    let rig = Rig::with_other_model(PLAIN).await;
    let made =
        rig.ok("POST", "/api/assistants", json!({"graph_id": "lead_agent", "context": {"model_name": "other"}})).await;
    let (path, id) = (format!("/api/assistants/{}", text(&made["assistant_id"])), &made["assistant_id"]);
    let model = async |context: Value| {
        rig.play([done()], json!({"assistant_id": id, "context": context})).await.script.requests()[0]["model"].clone()
    };
    assert_eq!(model(json!({})).await, "other");
    assert_eq!(model(json!({"model_name": "scripted"})).await, "scripted");
    rig.ok("PATCH", &path, json!({"context": {}})).await;
    assert_eq!(model(json!({})).await, "scripted");
    rig.ok("POST", &format!("{path}/latest"), json!({"version": 1})).await;
    assert_eq!(model(json!({})).await, "other");

    rig.ok("DELETE", &format!("{path}?delete_threads=true"), PLAIN).await;
    assert_eq!(rig.server.get(&rig.at("")).await.0, 404);
    assert_eq!(
        rig.call("POST", "/api/runs", json!({"assistant_id": id, "input": {"messages": ["hello"]}})).await.0,
        404
    );
}

#[tokio::test]
async fn a_custom_agent_is_made_changed_and_used_over_http() {
    let rig = Rig::start(PLAIN).await;
    let new = json!({"name": "Data_Helper", "description": "Costs $SCRIPTED_KEY: 审阅", "soul": "Be terse.", "tool_groups": ["file:read"]});
    assert_eq!(rig.ok("POST", "/api/agents", new.clone()).await["description"], new["description"]);
    assert_eq!(rig.call("POST", "/api/agents", new).await.0, 409);
    assert_eq!(rig.call("POST", "/api/agents", json!({"name": "../up"})).await.0, 422);
    assert_eq!(rig.call("PUT", "/api/agents/data-helper", json!({"model": "$SCRIPTED_KEY"})).await.0, 400);
    assert_eq!(
        column(&rig.ok("POST", "/api/assistants/search", PLAIN).await, "assistant_id"),
        ["lead_agent", "data-helper", "research"]
    );

    let limited = rig.play([done()], json!({"assistant_id": "data-helper"})).await.script;
    assert!(last_seen(&limited).contains("Be terse.") && !offered(&limited).contains(&"bash".into()));
    assert_eq!(rig.ok("PUT", "/api/agents/data-helper", json!({"tool_groups": null})).await["soul"], "Be terse.");
    assert!(offered(&rig.play([done()], json!({"assistant_id": "data-helper"})).await.script).contains(&"bash".into()));
    rig.ok("DELETE", "/api/agents/data-helper", PLAIN).await;

    let set_up = Turn::call("setup_agent", json!({"soul": "Rhyme.", "description": "A poet"}));
    rig.play([set_up, done()], json!({"context": {"is_bootstrap": true, "agent_name": "poet"}})).await;
    assert_eq!(column(&rig.ok("GET", "/api/agents", PLAIN).await["agents"], "soul"), ["Rhyme."]);
}

#[tokio::test]
async fn the_store_finds_by_namespace_and_by_field() {
    let rig = Rig::start(PLAIN).await;
    for (namespace, key, size) in [(json!(["a", "b"]), "x.y", 1), (json!(["a", "bc"]), "z", 2), (json!(["ab"]), "w", 3)]
    {
        rig.ok(
            "PUT",
            "/api/store/items",
            json!({"namespace": namespace, "key": key, "value": {"box": {"size": size}}}),
        )
        .await;
    }
    let keys = async |search: Value| {
        let mut keys = column(&rig.ok("POST", "/api/store/items/search", search).await["items"], "key");
        keys.sort();
        keys.join(" ")
    };
    assert_eq!(keys(json!({"namespace_prefix": ["a"]})).await, "x.y z");
    assert_eq!(keys(json!({"namespace_prefix": ["a", "b"]})).await, "x.y");
    assert_eq!(keys(json!({"filter": {"box": {"size": {"$gte": 2, "$ne": 3}}}})).await, "z");
    assert_eq!(rig.ok("GET", "/api/store/items?namespace=a.b&key=x.y", PLAIN).await["value"]["box"]["size"], 1);
    assert_eq!(
        rig.ok("POST", "/api/store/namespaces", json!({"max_depth": 1})).await["namespaces"],
        json!([["a"], ["ab"]])
    );
    assert_eq!(
        rig.ok("POST", "/api/store/namespaces", json!({"prefix": ["*", "bc"]})).await["namespaces"],
        json!([["a", "bc"]])
    );
    for refused in [json!({"query": "boxes"}), json!({"filter": {"box": {"$near": 1}}})] {
        assert_eq!(rig.call("POST", "/api/store/items/search", refused).await.0, 422);
    }
    rig.ok("PUT", "/api/store/items", json!({"namespace": ["ab"], "key": "w", "value": {}, "ttl": 1e-9})).await;
    assert_eq!(keys(json!({})).await, "x.y z");
}
