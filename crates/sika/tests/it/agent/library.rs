use serde_json::json;
use sika::config::Sources;
use sika::{Config, Cursor, Event, Harness, Middleware, NextTool, Outcome, Run, Stop, Task, ToolCall, ToolError};
use sika::{ToolOutput, async_trait};
use sika_testkit::{Home, Script, ScriptedModel, Turn, long_job};

use super::rig::{assert_has, done, last_seen, read};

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
    command
        .args(["agent::library::the_example", "--nocapture"])
        .env(AS_EXAMPLE, "1")
        .env("SIKA_DATA_DIR", home.data_dir());
    let output = command.output().await.unwrap();
    assert_has(String::from_utf8_lossy(&output.stderr), "calling stock");
    assert_has(String::from_utf8_lossy(&output.stdout), "There are 42.");
    assert_eq!((output.status.success(), script.results(0)), (true, vec!["42".into()]));
}

/// Plays `turns` in this process, with one more middleware.
async fn play_with(middleware: impl Middleware + 'static, turns: impl IntoIterator<Item = Turn>) -> Script {
    let model = ScriptedModel::start().await;
    let (home, script) = (Home::new(&model).with_model(json!({"context_window": 8000})), model.script(turns));
    let sources = Sources { data_dir: Some(home.data_dir()), ..Sources::default() };
    let config = Config::load(sources, Default::default(), home.path()).expect("the config is valid");
    let harness = Harness::builder(config).middleware(middleware).build().await.expect("it builds");
    let run = harness.submit(Task::new(script.prompt())).await.expect("it takes the task");
    let outcome = harness.follow(&run.id, Cursor::default()).outcome().await.expect("the run can be followed");
    assert_eq!(outcome, Outcome::Completed);
    script
}

#[tokio::test]
async fn a_panic_within_a_call_is_a_result_that_the_model_reads() {
    struct Faulty;

    #[async_trait]
    impl Middleware for Faulty {
        async fn around_tool(&self, _: &ToolCall, _: NextTool<'_>) -> Result<ToolOutput, ToolError> {
            panic!("a scripted fault")
        }
    }
    assert_has(&play_with(Faulty, [read("a"), done()]).await.results(0)[0], "`read_file` crashed");
}

#[tokio::test]
async fn a_note_that_loads_a_skill_survives_compaction() {
    struct Skill;

    #[async_trait]
    impl Middleware for Skill {
        async fn before_run(&self, run: &Run) -> Result<(), Stop> {
            Ok(run.append([Event::note("skill", "Charts have titles.")]).await?)
        }
    }
    let writes = long_job(80).step_by(4);
    let context = last_seen(&play_with(Skill, writes.chain([done()])).await);
    assert_has(&context, ScriptedModel::SIDE_REPLY);
    assert_has(&context, "Charts have titles.");
}
