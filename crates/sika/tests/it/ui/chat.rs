use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use sika_testkit::{Gate, Home, ScriptedModel, Turn, patiently};
use tokio::io::AsyncWriteExt;
use tokio::process::Child;

use super::{bash, play, text};
use crate::SIKA;

async fn spawn(home: &Home, arguments: &[&str], typed: &str) -> Child {
    let mut command = home.command(SIKA);
    command.args(arguments).env("SIKA_DATA_DIR", home.data_dir()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(typed.as_bytes()).await.unwrap();
    child
}

async fn output(child: Child) -> String {
    let output = patiently("the command to end", child.wait_with_output()).await.unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

async fn sika(home: &Home, arguments: &[&str], typed: &str) -> String {
    output(spawn(home, arguments, typed).await).await
}

#[track_caller]
fn assert_in_order(screen: &str, pieces: &[&str]) {
    pieces
        .iter()
        .fold(screen, |rest, piece| rest.split_once(piece).unwrap_or_else(|| panic!("{piece:?}:\n{screen}")).1);
}

#[tokio::test]
async fn a_chat_takes_files_asks_for_approval_and_hands_files_back() {
    let model = ScriptedModel::start().await;
    let home = Home::new(&model).with_config(json!({"guardrails": {"rules": [{"tool": "bash", "action": "ask"}]}}));
    home.write("销售 1.csv", "a,b");
    let script = model.script([
        Turn::call("ask_clarification", json!({"question": "哪一个？", "options": ["东", "西"]})),
        bash("cp ../uploads/* ../outputs/copy.csv"),
        Turn::say("**完成**\u{1b}[2J"),
    ]);
    let typed =
        format!("/atach\n/attach nothing\n/attach 销售\\ 1.csv\n/mode flash\n{}\n2\ny\n/usage\n", script.prompt());
    let screen = sika(&home, &["chat"], &typed).await;
    let steps = [
        "no command /atach",
        "cannot read nothing",
        "Attached 销售 1.csv",
        "scripted · flash",
        "哪一个？",
        "needs approval",
    ];
    assert_in_order(&screen, &steps);
    assert_in_order(
        &screen,
        &["✓ bash cp", "\n完成[2J\n", "Saved outputs/copy.csv", "The context holds", "sika chat --thread"],
    );
    assert!(script.requests()[1]["messages"].as_array().unwrap().iter().any(|message| message["content"] == "西"));
    assert_eq!(std::fs::read_to_string(home.path().join("outputs/copy.csv")).unwrap(), "a,b");
}

#[tokio::test]
async fn the_terminal_and_the_server_share_threads() {
    let model = ScriptedModel::start().await;
    let home = Home::new(&model);
    let server = home.serve(SIKA).await;
    for (prompt, answer) in [("Old one", "Old."), ("From the web", "Hello, web."), ("From here", "Hello, terminal.")] {
        model.script_for(prompt, [Turn::say(answer)]);
    }
    let (pinned, thread) = (server.thread().await, server.thread().await);
    play(&server, &pinned, "Old one", Value::Null).await;
    let pin = server
        .request("PATCH", &format!("/api/threads/{pinned}"))
        .json(&json!({"metadata": {"deerflow_pinned": true}}));
    assert_eq!(pin.send().await.unwrap().status(), 200);
    play(&server, &thread, "From the web", Value::Null).await;

    let screen = sika(&home, &["chat", "--continue"], "From here\n/title 两边\n/threads\n/resume 1\n").await;
    assert_in_order(&screen, &["› From the web", "Hello, web.", "Hello, terminal.", "两边", "› Old one", "Old."]);
    assert_eq!(screen.matches("Hello, web.").count(), 1);
    assert_eq!(text(&server.messages(&thread).await[3]["content"]), "Hello, terminal.");

    let listed: Value = sika(&home, &["threads", "--json", "--search", "两边"], "").await.parse().unwrap();
    assert_eq!(listed["thread_id"], thread);
    sika(&home, &["threads", "rename", &thread, "Both"], "").await;
    assert_in_order(&sika(&home, &["threads", "show", &thread], "").await, &["# Both", "From here"]);
    sika(&home, &["threads", "delete", &pinned, "--yes"], "").await;
    let list = sika(&home, &["threads"], "").await;
    assert!(list.starts_with(&thread) && list.ends_with("  Both\n") && list.lines().count() == 1, "{list}");
}

#[tokio::test]
async fn ctrl_c_stops_the_run_and_the_chat_goes_on() {
    let (model, gate) = (ScriptedModel::start().await, Gate::new());
    let (stuck, next) = (model.script([Turn::say("Never.").hold(&gate)]), model.script([Turn::say("Still here.")]));
    let home = Home::new(&model);
    let chat = spawn(&home, &["chat", &stuck.prompt()], &format!("{}\n", next.prompt())).await;
    stuck.reached(0).await;
    kill_process(Pid::from_raw(chat.id().unwrap().cast_signed()).unwrap(), Signal::INT).unwrap();
    assert_in_order(&output(chat).await, &["Stopped.", "Still here."]);
}

#[tokio::test]
async fn bash_completes_a_command() {
    let home = Home::empty(&ScriptedModel::start().await);
    let script = sika(&home, &["completions", "bash"], "").await;
    let ask = "COMP_WORDS=(sika chat --cont); COMP_CWORD=2; _sika sika --cont chat; echo $COMPREPLY";
    let mut shell = home.command("bash");
    shell.arg(home.write("ask.sh", format!("{script}\n{ask}"))).stdout(Stdio::piped());
    assert_eq!(output(shell.spawn().unwrap()).await, "--continue\n");
}
