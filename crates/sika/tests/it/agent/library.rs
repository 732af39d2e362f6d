use serde_json::json;
use sika_testkit::{Home, ScriptedModel, Turn};

use super::rig::assert_has;

const AS_EXAMPLE: &str = "SIKA_TEST_AS_EXAMPLE";

mod example {
    include!("../../../../../examples/embed.rs");

    pub fn run() {
        std::thread::spawn(main).join().expect("it does not panic").expect("it succeeds");
    }
}

/// The example reads its process's environment, so this test starts itself again to be that process.
#[tokio::test]
async fn the_example_adds_a_tool_and_a_middleware_and_streams_a_run() {
    if std::env::var_os(AS_EXAMPLE).is_some() {
        return example::run();
    }
    let model = ScriptedModel::start().await;
    let script = model.script_for("A-7", [Turn::call("stock", json!({"sku": "A-7"})), Turn::say("There are 42.")]);
    let home = Home::new(&model);
    let mut command = home.command(std::env::current_exe().unwrap());
    command.args(["agent::library::", "--nocapture"]).env(AS_EXAMPLE, "1").env("SIKA_DATA_DIR", home.data_dir());
    let output = command.output().await.unwrap();
    assert_has(String::from_utf8_lossy(&output.stderr), "calling stock");
    assert_has(String::from_utf8_lossy(&output.stdout), "There are 42.");
    assert_eq!((output.status.success(), script.results(0)), (true, vec!["42".into()]));
}
