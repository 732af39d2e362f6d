//! DeerFlow's skill routes, and ours.

use std::io::{Cursor, Write};

use serde_json::json;
use sika_testkit::*;

use super::{OWN, skill_md};
use crate::agent::rig::*;
use crate::api::{column, outcome};

fn archive(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).expect("it is in memory");
        archive.write_all(content.as_bytes()).expect("it is in memory");
    }
    archive.finish().expect("it is in memory").into_inner()
}

#[tokio::test]
async fn a_skill_is_installed_from_a_thread_then_edited_rolled_back_and_deleted() {
    let rig = Rig::start(PLAIN).await;
    let (text, path) = (skill_md("a", "license: MIT"), "/api/skills/custom/a");
    let escaping = archive(&[("SKILL.md", &text), ("../b", "")]);
    rig.server.upload(&rig.thread, &[("a.skill", archive(&[("a/SKILL.md", &text)])), ("bad.skill", escaping)]).await;
    let order = |file: &str| json!({"thread_id": rig.thread, "path": format!("mnt/user-data/uploads/{file}.skill")});
    assert_eq!(rig.server.post("/api/skills/install", order("bad")).await.0, 400);
    assert_eq!(rig.server.post("/api/skills/install", order("none")).await.0, 404);
    assert!(!rig.home.path().join(OWN).exists());
    assert_eq!(rig.ok("POST", "/api/skills/install", order("a")).await["skill_name"], "a");
    assert_eq!(rig.server.post("/api/skills/install", order("a")).await.0, 409);

    let listed = &rig.ok("GET", "/api/skills/custom", PLAIN).await["skills"][0];
    let known = ["name", "license", "category", "enabled", "editable"].map(|key| &listed[key]);
    assert_eq!(json!(known), json!(["a", "MIT", "custom", true, true]));
    assert_eq!(rig.call("PUT", path, json!({"content": "no front matter"})).await.0, 400);
    assert_eq!(rig.ok("PUT", path, json!({"content": skill_md("a", "")})).await["license"], PLAIN);
    assert_eq!(rig.ok("POST", &format!("{path}/rollback"), PLAIN).await["content"], text);
    let history = rig.ok("GET", &format!("{path}/history"), PLAIN).await;
    assert_eq!(column(&history["history"], "action"), ["install", "human_edit", "rollback"]);
    rig.ok("DELETE", path, PLAIN).await;
    assert_eq!((rig.server.get(path).await.0, rig.server.delete("/api/skills/custom/charts").await.0), (404, 404));
}

#[tokio::test]
async fn a_user_manages_their_own_skills_and_nothing_else() {
    let rig = Rig::start(PLAIN).await;
    rig.skill("owners", "");
    let key = rig.stranger("other@example.com").await;
    let as_other = |method: &str, path: &str| rig.bare(method, path).bearer_auth(&key);
    let upload = |query: &str| {
        outcome(
            as_other("POST", &format!("/api/skills/upload?{query}"))
                .body(archive(&[("SKILL.md", &skill_md("theirs", ""))])),
        )
    };
    assert_eq!(upload("preview=true").await.1["skills"][0]["files"], json!(["SKILL.md"]));
    assert_eq!((upload("grant=true").await.0, upload("").await.0), (403, 200));
    for (method, path, body, status) in [
        ("PUT", "/api/skills/theirs", json!({"enabled": false}), 200),
        ("PUT", "/api/skills/charts", json!({"enabled": false}), 403),
        ("POST", "/api/skills/install", json!({"source": rig.home.path().join(OWN)}), 403),
        ("POST", "/api/skills/reload", json!({}), 403),
        ("GET", "/api/skills/owners", json!({}), 404),
        ("DELETE", "/api/skills/custom/owners", json!({}), 404),
        ("DELETE", "/api/skills/custom/..%2F..%2F..%2Fdefault", json!({}), 404),
    ] {
        assert_eq!(outcome(as_other(method, path).json(&body)).await.0, status, "{method} {path}");
    }
    assert_eq!(column(&rig.ok("GET", "/api/skills/custom", PLAIN).await["skills"], "name"), ["owners"]);
}

#[tokio::test]
async fn a_skill_that_does_not_load_is_listed_with_its_cause() {
    let rig = Rig::start(PLAIN).await;
    rig.skill("broken", "allowed-tools: [ls");
    let problem = &rig.ok("GET", "/api/skills", PLAIN).await["problems"][0];
    assert_eq!(problem["file"], "custom/broken/SKILL.md");
    assert_has(text(&problem["message"]), "line 4");
}

#[tokio::test]
async fn a_finished_job_becomes_a_skill_with_its_scripts() {
    let mut rig = Rig::start(PLAIN).await;
    assert_eq!(rig.server.post(&rig.at("/skill"), json!({})).await.0, 409);
    rig.play([write("total.sh", "echo 42"), write("data.csv", "private"), done()], PLAIN).await;
    let scripts = ["total.sh", "data.csv"].map(|name| format!("/mnt/user-data/workspace/{name}"));
    let written = json!({"name": "Add Up", "description": "Adds: up", "instructions": "Run scripts/total.sh", "scripts": scripts});
    let writer = rig.model.on_side_call("<job>", Turn::say(written.to_string()));
    let saved = rig.ok("POST", &rig.at("/skill"), PLAIN).await;
    assert_eq!(saved["skills"][0]["files"], json!(["SKILL.md", "scripts/total.sh"]));
    assert_has(last_seen(&writer), "echo 42");
    rig.skills_command(&["save", &rig.thread, "--name", "sum"]).await.with(0);

    rig.thread = rig.server.thread().await;
    let played = rig.play_after("/add-up ", [bash("sh /mnt/skills/custom/sum/scripts/total.sh"), done()]).await;
    assert_has(last_seen(&played.script), "Run scripts/total.sh");
    assert_eq!(played.result(0).trim(), "42");
}
