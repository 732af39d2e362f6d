//! The index, loading, and the files under /mnt/skills.

use serde_json::json;
use sika_testkit::*;

use super::{OWN, load, skill_md};
use crate::agent::rig::*;

#[tokio::test]
async fn a_body_comes_on_demand_with_its_dependencies_and_only_once() {
    let rig = Rig::start(PLAIN).await;
    rig.skill("report", "depends-on: [style, lost]");
    rig.skill("style", "depends-on: [report]");
    rig.home
        .write(format!("{OWN}/tax/SKILL.md"), "---\ndescription: Use this skill when the user wants to file tax\n---");
    let played = rig.play([load("report"), load("style"), load("reports"), done()], PLAIN).await;
    let first = seen(&played.script.requests()[0]);
    assert_has(&first, "- report: Does the report job.");
    assert_has(&first, "- tax: file tax\n");
    assert_lacks(&first, "Steps of");
    let last = last_seen(&played.script);
    assert_eq!([last.matches("Steps of report").count(), last.matches("Steps of style").count()], [1, 1]);
    assert_has(&last, "/mnt/skills/custom/report");
    assert_has(&last, "`lost`, which is not available");
    assert_has(played.result(2), "- report: ");
}

#[tokio::test]
async fn a_slash_loads_a_skill_before_the_first_request() {
    let rig = Rig::start(PLAIN).await;
    ["a", "a-b", "off"].into_iter().for_each(|name| rig.skill(name, ""));
    rig.skill("deploy", "disable-model-invocation: true");
    rig.ok("PUT", "/api/skills/off", json!({"enabled": false})).await;
    let path = rig.play_after("/a/b is a path ", [load("deploy"), done()]).await;
    assert_lacks(last_seen(&path.script), "Steps of");
    assert_lacks(last_seen(&path.script), "- deploy");
    assert_has(path.result(0), "only the user");

    let called = last_seen(&rig.play_after("/a-b写周报 ", [done()]).await.script);
    assert_has(&called, "Steps of a-b.");
    assert_lacks(&called, "Steps of a.");
    assert_has(last_seen(&rig.play_after("/deploy ", [done()]).await.script), "Steps of deploy");
    assert_has(rig.play_after("/off ", [done()]).await.notices(), "switched off");
}

#[tokio::test]
async fn a_new_skill_is_seen_on_the_next_run_and_alters_no_earlier_byte() {
    let rig = Rig::start(json!({"skills": {"path": "shared"}})).await;
    let first = rig.play([bash("sleep 600 & echo $! > pid"), done()], PLAIN).await;
    let elsewhere = rig.home.write("work/linked/SKILL.md", skill_md("linked", ""));
    rig.home.write("work/linked/run.sh", "echo ran");
    rig.home.write("shared/public/copied/SKILL.md", skill_md("copied", ""));
    std::os::unix::fs::symlink(elsewhere.parent().unwrap(), rig.home.path().join("shared/linked")).unwrap();
    let run =
        "sh /mnt/skills/public/linked/run.sh; kill -0 $(cat pid) && echo warm; touch /mnt/skills/public/linked/run.sh";
    let second = rig.play([bash(run), done()], PLAIN).await;
    assert_has(second.result(0), "ran\nwarm\n");
    assert_has(second.result(0), "Read-only");
    let (before, after) = (last_seen(&first.script), last_seen(&second.script));
    assert!(after.starts_with(&before));
    assert_has(&after, "- copied: ");
}

#[tokio::test]
async fn a_skill_that_is_off_is_hidden_from_files_and_commands() {
    let rig = Rig::start(PLAIN).await;
    rig.skill("mine", "");
    let look = || {
        let grep = json!({"pattern": "^name:", "path": "/mnt/skills"});
        [bash("cat /mnt/skills/*/*/SKILL.md | grep ^name:"), Turn::call("grep", grep), load("mine"), done()]
    };
    let on = rig.play(look(), PLAIN).await;
    for name in ["mine", "charts"] {
        rig.ok("PUT", &format!("/api/skills/{name}"), json!({"enabled": false})).await;
    }
    let off = rig.play(look(), PLAIN).await;
    for (step, name) in [(0, "name: mine"), (0, "name: charts"), (1, "name: mine"), (1, "name: charts")] {
        assert_has(on.result(step), name);
        assert_lacks(off.result(step), name);
    }
    assert_has(off.result(2), "there is no skill");
}

#[tokio::test]
async fn hundreds_of_skills_are_searched_and_the_request_stays_small() {
    let mut rig = Rig::start(PLAIN).await;
    let few = rig.play([done()], PLAIN).await.script.exchanges()[0].bytes;
    for number in 0..200 {
        let name = format!("department-task-{number}");
        rig.home.write(
            format!("{OWN}/{name}/SKILL.md"),
            skill_md(&name, "").replace("job.", &prose(number, 300).replace('\n', " ")),
        );
        rig.home.write(format!("{OWN}/{name}/skill.yaml"), "entry: run.sh\ninputs: {a: {type: string}}");
        rig.home.write(format!("{OWN}/{name}/run.sh"), "");
    }
    rig.home.write(format!("{OWN}/z/SKILL.md"), "---\nname: zz\ndescription: 核对发票与报销单\n---\n");
    rig.thread = rig.server.thread().await;
    let played = rig.play([Turn::call("skill", json!({"query": "帮我核对这些发票"})), done()], PLAIN).await;
    assert!(played.script.exchanges()[0].bytes < few + 1800);
    assert_has(played.result(0), "skills:\n- zz: ");
}

#[tokio::test]
async fn a_loaded_skill_and_the_index_survive_compaction() {
    let rig = Rig::windowed(12_000, PLAIN).await;
    rig.skill("a", "");
    rig.skill("b", "");
    let summaries = rig.model.on_side_call("<conversation>", Turn::say("Drafts were written."));
    let drafts = (0..16).map(|number| write(&format!("draft-{number}"), &prose(number, 4000)));
    let turns = [load("a"), read("/mnt/skills/custom/b/SKILL.md")].into_iter().chain(drafts).chain([done()]);
    let context = last_seen(&rig.play(turns, PLAIN).await.script);
    assert!(!summaries.requests().is_empty());
    ["Steps of a.", "Steps of b.", "- charts: "].into_iter().for_each(|kept| assert_has(&context, kept));
}

#[tokio::test]
async fn an_agent_and_a_subagent_have_the_skills_that_they_name() {
    let rig = Rig::start(json!({"subagents": {"agents": {"coder": {"skills": ["b", "charts"]}}}})).await;
    rig.skill("a", "depends-on: b");
    rig.skill("b", "");
    rig.ok("POST", "/api/agents", json!({"name": "few", "skills": ["a"]})).await;
    let child = rig.model.script([load("a"), load("charts"), load("b"), done()]);
    let turns = [bash("cd /mnt/skills; echo */*"), delegate("coder", [&child]), done()];
    let played = rig.play(turns, json!({"context": {"agent_name": "few", "mode": "ultra"}})).await;
    assert_eq!(played.result(0).trim(), "custom/a custom/b");
    assert_lacks(last_seen(&played.script), "charts:");
    assert_eq!([0, 1, 2].map(|step| child.results(step)[0].starts_with("Loaded")), [false, false, true]);

    rig.ok("PUT", "/api/agents/few", json!({"skills": []})).await;
    let none = rig.play([done()], json!({"context": {"agent_name": "few"}})).await;
    assert!(!offered(&none.script).contains(&"skill".into()));
    assert_has(last_seen(&none.script), "no skills now");
}
