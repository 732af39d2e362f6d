//! `skill.yaml`, and the values that it admits.

use serde_json::json;

use crate::fixture::{Fixture, assert_has};

fn with_manifest(yaml: &str) -> Fixture {
    let home = Fixture::new();
    home.add("shared/a");
    home.write("shared/a/count.py", "");
    home.write("shared/a/skill.yaml", yaml);
    home
}

#[test]
fn the_example_that_the_agent_is_given_loads() {
    let guide = include_str!("../../../../skills/skill-creator/typed.md");
    let home = with_manifest(guide.split("```").nth(1).unwrap().trim_start_matches("yaml"));
    assert_eq!(home.skill("a").manifest.as_ref().unwrap().inputs.schema()["required"], json!(["text"]));
    assert_has(&home.catalog().warnings(&home.skill("a"))[0], "no admin has allowed");
}

#[test]
fn values_are_checked_and_defaults_filled_in() {
    let home = with_manifest(
        "entry: count.py\nversion: 1.10\ninputs:\n  top: {type: integer, default: 3, minimum: 1, maximum: 9}\n  \
         unit: {type: string, enum: [kg, g], required: false}\n  \
         rows: {type: array, items: {type: object, properties: {scan: {type: file}}}}\n",
    );
    let (skill, mut good) = (home.skill("a"), json!({"rows": [{"scan": "a.png"}], "unit": null}));
    let inputs = &skill.manifest.as_ref().unwrap().inputs;
    assert_eq!(inputs.accept(&mut good).unwrap(), ["a.png"]);
    assert_eq!((good, skill.version.as_deref()), (json!({"rows": [{"scan": "a.png"}], "top": 3}), Some("1.10")));
    for (mut value, fault) in [
        (json!({}), "`rows` is missing"),
        (json!([]), "not a JSON object"),
        (json!({"rows": [], "top": 0}), "`top` must be at least 1"),
        (json!({"rows": [], "top": 10}), "`top` must be at most 9"),
        (json!({"rows": [], "top": 1.5}), "`top` must be of type \"integer\""),
        (json!({"rows": [], "unit": "lb"}), "`unit` must be one of"),
        (json!({"rows": [{"scan": "a"}, {"scan": 1}]}), "`rows[1].scan` must be"),
        (json!({"rows": [], "tpo": 1}), "no field `tpo`"),
    ] {
        assert_has(inputs.accept(&mut value).unwrap_err(), fault);
    }
}

#[test]
fn a_manifest_that_cannot_work_is_refused_and_a_foreign_one_is_passed_over() {
    for (yaml, fault) in [
        ("entry: ../a/count.py", "not a file in the skill's folder"),
        ("entry: SKILL.md", "must be a .py"),
        ("entry: count.py\nname: b", "must be `a`"),
        ("entry: count.py\ninputs:\n  x: {type: string, pattern: a}", "line 3"),
        ("entry: count.py\ninputs: {x: {type: integer, default: many}}", "`inputs.x` must be"),
        ("entry: count.py\ndependencies: ['a @ https://example.com/a.tar.gz']", "write a name and a version"),
        ("entry: count.py\ndependencies: [--no-binary=a]", "write a name and a version"),
    ] {
        let problems = with_manifest(yaml).problems();
        assert_has(&problems, "public/a/skill.yaml");
        assert_has(problems, fault);
    }
    assert_has(&with_manifest("display_name: A").skill("a").warnings[0], "not a tool");
}
