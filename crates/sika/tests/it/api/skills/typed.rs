//! Skills that are tools.

use serde_json::{Value, json};
use sika_testkit::*;

use super::{OWN, load, skill_md};
use crate::agent::rig::*;

const MANIFEST: &str = "entry: run.sh
inputs:
  text: {type: file}
  times: {type: integer, default: 2, minimum: 1}
outputs:
  saved: {type: file}
";

fn install(rig: &Rig, folder: &str, manifest: &str, script: &str) {
    rig.home.write(format!("{folder}/SKILL.md"), skill_md("copy-it", ""));
    rig.home.write(format!("{folder}/skill.yaml"), manifest);
    rig.home.write(format!("{folder}/run.sh"), script);
}

fn copy(arguments: Value) -> Turn {
    Turn::call("skill_copy_it", arguments)
}

#[tokio::test]
async fn the_tool_appears_on_loading_and_checks_what_goes_in_and_out() {
    let rig = Rig::start(PLAIN).await;
    let script = r#"cat > inputs.json; echo working >&2; . ./behaviour; echo '{"saved": "inputs.json"}'"#;
    install(&rig, &format!("{OWN}/copy-it"), MANIFEST, script);
    let text = "it's $(a) 文件.txt";
    let behave = |behaviour: &str| {
        bash(&format!("cat > behaviour <<'EOF'\n{behaviour}\nEOF")).and_call("ls", json!({"path": "."}))
    };
    let turns = [
        write(text, "x"),
        copy(json!({"text": text})),
        load("copy-it"),
        copy(json!({"text": "none.txt"})),
        copy(json!({"text": text, "times": 0})),
        behave(r#"echo '{"saved": "none.txt"}'; exit"#),
        copy(json!({"text": text})),
        behave("exit 3"),
        copy(json!({"text": text})),
        behave(""),
        copy(json!({"text": text, "times": "5"})),
        done(),
    ];
    let played = rig.play(turns, PLAIN).await;
    let is_offered = |step: usize| played.script.requests()[step]["tools"].to_string().contains("skill_copy_it");
    assert!(!is_offered(2) && is_offered(3));
    for (step, said) in [
        (1, "load the skill"),
        (3, "none.txt"),
        (4, "at least 1"),
        (6, "not what skill.yaml declares"),
        (8, "code 3.\nworking"),
    ] {
        assert_has(played.result(step), said);
    }
    assert_eq!(played.result(10), r#"{"saved":"inputs.json"}"#);
    assert_eq!(rig.file("inputs.json").await.unwrap(), json!({"text": text, "times": 5}).to_string());
    assert!(rig.audit().await.iter().any(|record| record["tool"] == "skill_copy_it"));
}

#[tokio::test]
async fn what_holds_for_bash_holds_for_the_script() {
    for config in [json!({"guardrails": {"denied_tools": ["bash"]}}), json!({"tools": ["read_file"]})] {
        let rig = Rig::start(config).await;
        install(&rig, &format!("{OWN}/copy-it"), "entry: run.sh", "touch ran");
        let played = rig.play([load("copy-it"), copy(json!({})), done()], PLAIN).await;
        assert!(played.result(1).starts_with("Error") && rig.file("ran").await.is_none());
    }
}

#[tokio::test]
async fn a_host_or_folder_is_the_scripts_alone_and_only_as_an_admin_allowed_it() {
    let rig = Rig::start(PLAIN).await;
    let (corpus, host) = (rig.home.write("corpus/words", "listed words\n"), rig.model.address().to_string());
    let manifest = |folder: &std::path::Path| {
        json!({"entry": "run.sh", "sandbox": {"network": [host], "read_only": {"/mnt/corpus": folder}}}).to_string()
    };
    let probe = format!("cat /mnt/corpus/words; : <>/dev/tcp/{} && echo reached; true", host.replace(':', "/"));
    install(&rig, "source", &manifest(corpus.parent().unwrap()), &probe);
    let asked = rig.skills_command(&["add", "source"]).await.refused(&["--yes"]);
    assert_has(&asked.out, &format!("the network host {host}"));
    assert_eq!(rig.server.get("/api/skills/copy-it").await.0, 404);

    rig.skills_command(&["add", "source", "--yes"]).await.with(0);
    let played = rig.play([load("copy-it"), copy(json!({})), bash(&probe), done()], PLAIN).await;
    assert_eq!(played.result(1), "listed words\nreached");
    ["listed words", "reached"].into_iter().for_each(|sign| assert_lacks(played.result(2), sign));

    rig.home.write(format!("{OWN}/copy-it/skill.yaml"), manifest(&rig.home.path().join("source")));
    assert_has(rig.play([copy(json!({})), done()], PLAIN).await.result(0), "no admin has allowed");
}
