//! Each mistake gets one message that names its cause, and loses nothing.

use serde_json::json;
use sika_testkit::{Fault, Home, ScriptedModel, Turn};
use tokio::net::{TcpListener, TcpSocket};

use super::rig::{Exit, read, run, set_up, sika};

#[tokio::test]
async fn no_model_takes_three_lines_to_explain() {
    let model = ScriptedModel::start().await;
    let exit = run(&Home::empty(&model), &["hello"]).await.refused(&["No model", "OPENAI_API_KEY"]);
    assert_eq!(exit.err.lines().count(), 3, "{exit:#?}");
}

#[tokio::test]
async fn an_unreadable_config() {
    let (_model, home) = set_up().await;
    std::fs::create_dir(home.path().join("folder.yaml")).unwrap();
    home.write("broken.yaml", "log_level: info\nmodels:\n  - api_key: sk-private\n   model: [\n");

    for (file, cause) in [("absent.yaml", "No such file"), ("folder.yaml", "directory"), ("broken.yaml", "line 4")] {
        for command in [&["run", "hello"][..], &["serve", "--port", "0"]] {
            let exit = Exit::of(sika(&home, command).args(["--config", file])).await.refused(&[file, cause]);
            assert!(!exit.err.contains("sk-private"), "{exit:#?}");
        }
    }
}

#[tokio::test]
async fn a_refused_key_is_not_retried_or_shown_and_the_task_is_kept() {
    let (model, home) = set_up().await;
    let body = json!({"error": {"message": format!("Incorrect API key provided: {}", Home::MODEL_KEY)}}).to_string();
    let script =
        model.script([Turn::say("Hello.").faults([Fault::StatusWith { status: 401, body, retry_after: None }])]);

    let exit = run(&home, &["--thread", "t", &script.prompt()]).await.refused(&["refused the key", "--thread t"]);

    assert!(exit.out.is_empty() && !exit.err.contains(Home::MODEL_KEY), "{exit:#?}");
    assert_eq!(script.attempts(0), 1);
    assert_eq!(run(&home, &["--thread", "t"]).await.with(0).out, "Hello.\n");
}

#[tokio::test]
async fn an_unreachable_provider_is_named_and_the_task_is_kept() {
    let (model, home) = set_up().await;
    let script = model.script([Turn::say("Hello.")]);
    // Bound and not listening: the port is ours, and refuses connections.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = closed.local_addr().unwrap().to_string();
    let home = home.with_model(json!({"base_url": format!("http://{address}/v1")}));

    run(&home, &["--thread", "t", &script.prompt()]).await.refused(&["could not be reached", &address]);

    let home = home.with_model(json!({"base_url": model.url()}));
    assert_eq!(run(&home, &["--thread", "t"]).await.with(0).out, "Hello.\n");
}

#[tokio::test]
async fn a_taken_port() {
    let (_model, home) = set_up().await;
    let taken = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = taken.local_addr().unwrap().port().to_string();

    Exit::of(&mut sika(&home, &["--port", &port])).await.refused(&[&port, "in use", "--port"]);
}

#[tokio::test]
async fn an_unusable_data_folder_is_left_as_it_is() {
    let (_model, home) = set_up().await;
    let junk = "not a database\n".repeat(100);
    home.write("file", "mine");
    home.write("damaged/sika.db", &junk);

    // Permissions would not stop root.
    for folder in ["file", "file/data", "damaged"] {
        for command in [&["run", "hello"][..], &["serve", "--port", "0"]] {
            Exit::of(sika(&home, command).args(["--data-dir", folder])).await.refused(&["data folder", folder]);
        }
    }
    assert_eq!([read(&home, "file"), read(&home, "damaged/sika.db")], ["mine", &junk]);
}

#[tokio::test]
async fn bad_arguments_never_reach_the_model() {
    let (model, home) = set_up().await;
    let home = home.with_config(json!({"uploads": {"max_file_size": 4}}));
    home.write("big.csv", "12345");
    let cases: [(&[&str], &str); 11] = [
        (&[" "], "task is empty"),
        (&["-f", "absent.csv", "hello"], "cannot read absent.csv"),
        (&["-f", ".", "hello"], "is a folder"),
        (&["-f", "big.csv", "hello"], "uploads.max_file_size"),
        (&["--out", "big.csv/out", "hello"], "not a folder"),
        (&["--model", "other", "hello"], "there are: scripted"),
        (&["--agent", "other", "hello"], "no agent `other`"),
        (&["--thread", "typo"], "no thread typo"),
        (&["--thread", "typo", "--answer", "approve"], "no thread typo"),
        (&["--replay", "big.csv"], "line 1"),
        (&["--record", "big.csv", "hello"], "not a recording"),
    ];
    for (arguments, cause) in cases {
        let result = run(&home, &[arguments, &["--json"]].concat()).await.refused(&[cause]).json();
        assert!(result["status"] == "error" && result["message"].as_str().unwrap().contains(cause), "{result}");
    }
    let usage: [&[&str]; 4] =
        [&[], &["--thread", "a b", "hello"], &["--mode", "fast", "hello"], &["--thread", "t", "-f", "big.csv"]];
    for arguments in usage {
        run(&home, arguments).await.with(2);
    }
    assert_eq!(read(&home, "big.csv"), "12345");
    assert!(model.side_requests().is_empty());
}
