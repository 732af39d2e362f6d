use serde_json::json;
use sika_core::{Event, Footprint};

use crate::fixture::Fixture;

#[test]
fn the_tools_keep_their_names_and_arguments_and_stay_small() {
    let (mut signatures, mut bytes) = (Vec::new(), 0);
    for tool in Fixture::new().tools {
        let (spec, repeatable) = (tool.spec(), if tool.repeatable() { " repeatable" } else { "" });
        let required = spec.parameters["required"].as_array().unwrap();
        let mark = |name: &String| format!("{name}{}", if required.contains(&json!(name)) { "" } else { "?" });
        let names: Vec<_> = spec.parameters["properties"].as_object().unwrap().keys().map(mark).collect();
        signatures.push(format!("{}({}){repeatable}", spec.name, names.join(" ")));
        let function = json!({"name": spec.name, "description": spec.description, "parameters": spec.parameters});
        bytes += json!({"type": "function", "function": function}).to_string().len();
    }
    let expected = [
        "bash(description? command background?)",
        "python(description? code)",
        "ls(description? path) repeatable",
        "glob(description? pattern path include_dirs? max_results?) repeatable",
        "grep(description? pattern path glob? literal? case_sensitive? max_results?) repeatable",
        "read_file(description? path start_line? end_line? raw?) repeatable",
        "write_file(description? path content append?)",
        "str_replace(description? path old_str new_str replace_all?)",
        "present_files(description? filepaths) repeatable",
    ];
    assert_eq!(signatures, expected);
    assert!(bytes < 4500, "{bytes} bytes");
}

#[test]
fn footprints_name_normal_paths() {
    let fixture = Fixture::new();
    let arguments = json!({"path": "../outputs//a", "content": "", "command": "", "pattern": ""});
    let footprint = |name| fixture.tool(name).footprint(arguments.as_object().unwrap());
    assert_eq!(footprint("write_file"), Footprint::Writes("/mnt/user-data/outputs/a".into()));
    assert_eq!(footprint("grep"), Footprint::Reads("/mnt/user-data/outputs/a".into()));
    assert_eq!(footprint("bash"), Footprint::Unknown);
}

#[tokio::test]
async fn no_file_tool_leaves_the_threads_folders() {
    let (fixture, host) = (Fixture::new(), tempfile::NamedTempFile::new().unwrap());
    fixture.put("any", "");
    std::os::unix::fs::symlink(host.path(), fixture.on_host("link")).unwrap();
    for tool in ["ls", "glob", "grep", "read_file", "write_file", "str_replace", "present_files"] {
        for path in ["link", "../../..", host.path().to_str().unwrap()] {
            let arguments = json!({"path": path, "filepaths": [path], "pattern": "a", "content": "a", "old_str": "a", "new_str": "b"});
            fixture.fails(tool, arguments, "leads outside").await;
        }
    }
}

#[tokio::test]
async fn existing_files_are_presented_all_or_none() {
    let fixture = Fixture::new();
    fixture.put("../outputs/报告.md", "");
    fixture.put("draft.txt", "");
    let asked = json!({"filepaths": ["/mnt/user-data/outputs/报告.md", "draft.txt", "./draft.txt"]});
    let paths = vec!["/mnt/user-data/outputs/报告.md".into(), "/mnt/user-data/workspace/draft.txt".into()];
    assert_eq!(fixture.call("present_files", asked).await.events, [Event::Presented { paths }]);

    fixture.fails("present_files", json!({"filepaths": ["draft.txt", "gone"]}), "gone does not exist").await;
    fixture.fails("present_files", json!({"filepaths": ["../outputs"]}), "is a folder").await;
    fixture.fails("present_files", json!({"filepaths": []}), "give 1 to").await;
}
