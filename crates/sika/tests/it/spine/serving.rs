//! Runs on a server: rejoining, queueing, stopping, and the command line beside it.

use serde_json::{Value, json};
use sika_testkit::{Gate, Server, Turn, answer};

use super::rig::{Endless, Exit, bash, in_workspace, read, run, set_up, spawn};
use crate::SIKA;

const WORDS: &str = "one two three four five six";

async fn texts(server: &Server, thread: &str) -> Vec<Value> {
    server.messages(thread).await.iter().map(|message| message["content"].clone()).collect()
}

async fn cancel(server: &Server, run: &str) {
    let (status, body) = server.post(&format!("{run}/cancel?wait=true"), json!({})).await;
    assert!(status < 300, "{body}");
    assert_eq!(server.settled(run).await["status"], "interrupted");
}

#[tokio::test]
async fn a_reader_that_rejoins_gets_each_word_once() {
    let (model, home) = set_up().await;
    let (server, gate) = (home.serve(SIKA).await, Gate::new());
    let script = model.script([bash("true"), Turn::say(WORDS).hold_after_words(3, &gate)]);
    let mut events = server.stream(&server.thread().await, &script.prompt(), Value::Null).await;
    let (run, mut seen) = (events.run_path(), Vec::new());
    while !answer(&seen).contains("three") {
        seen.push(events.next().await.unwrap());
    }
    drop(events);

    let live = server.rejoin(&run, seen.last().unwrap().id.as_deref()).await;
    gate.open();
    assert_eq!(answer(&seen) + &live.answer().await, WORDS);

    for end in (0..seen.len()).filter(|end| seen[*end].id.is_some()) {
        let late = server.rejoin(&run, seen[end].id.as_deref()).await;
        assert_eq!(answer(&seen[..=end]) + &late.answer().await, WORDS, "after {:?}", seen[end]);
    }
}

#[tokio::test]
async fn enqueued_runs_keep_their_order_across_a_crash() {
    let (model, home) = set_up().await;
    let (mut server, gate) = (home.serve(SIKA).await, Gate::new());
    let thread = server.thread().await;
    let scripts = ["A", "B", "C"].map(|text| model.script([Turn::say(text).hold(&gate)]));
    let mut last = String::new();
    for script in &scripts {
        last = server.start(&thread, &script.prompt(), json!({"multitask_strategy": "enqueue"})).await;
    }
    scripts[0].reached(0).await;
    assert_eq!(server.get(&last).await.1["status"], "pending");

    server.restart().await;
    gate.open();

    assert_eq!(server.settled(&last).await["status"], "success");
    let [a, b, c] = scripts.map(|script| script.prompt());
    assert_eq!(texts(&server, &thread).await, [&a, "A", &b, "B", &c, "C"]);
}

#[tokio::test]
async fn a_stop_ends_all_that_the_command_started() {
    let (model, home) = set_up().await;
    let server = home.serve(SIKA).await;
    let thread = server.thread().await;
    let run = server.start(&thread, &model.script([Endless::turn()]).prompt(), Value::Null).await;
    let command = Endless::started(&home, &thread).await;

    cancel(&server, &run).await;

    command.ended().await;
}

#[tokio::test]
async fn a_stop_keeps_the_partial_answer_marked_as_cut_off() {
    let (model, home) = set_up().await;
    let mut server = home.serve(SIKA).await;
    let (thread, script) = (server.thread().await, model.script([Turn::say(WORDS).hold_after_words(2, &Gate::new())]));
    let mut events = server.stream(&thread, &script.prompt(), Value::Null).await;
    while !events.next().await.unwrap().text().contains("two") {}

    cancel(&server, &events.run_path()).await;
    server.restart().await;

    let partial = server.messages(&thread).await.pop().unwrap();
    assert_eq!(partial["content"].as_str().unwrap().trim(), "one two");
    assert_eq!(partial["response_metadata"]["finish_reason"], "interrupted");
}

#[tokio::test]
async fn sigterm_leaves_no_command_and_the_next_start_goes_on() {
    let (model, home) = set_up().await;
    let mut server = home.serve(SIKA).await;
    let (thread, script) = (server.thread().await, model.script([Endless::turn(), Turn::say("Carried on.")]));
    let events = server.stream(&thread, &script.prompt(), json!({"on_disconnect": "cancel"})).await;
    let command = Endless::started(&home, &thread).await;

    assert!(server.terminate().await.success());
    command.ended().await;
    server.restart().await;

    assert_eq!(server.settled(&events.run_path()).await["status"], "success");
    assert!(script.results(0)[0].contains("interrupted"));
    assert_eq!(read(&home, in_workspace(&home, &thread, "starts")), "once\n");
}

#[tokio::test]
async fn a_server_follows_and_stops_the_run_of_a_command() {
    let (model, home) = set_up().await;
    let script = model.script([Endless::turn()]);
    let child = spawn(&home, &["--thread", "t", &script.prompt()]);
    let command = Endless::started(&home, "t").await;

    // Started second, it must not take the run for one that a crash left behind.
    let server = home.serve(SIKA).await;
    let listed = server.get("/api/threads/t/runs").await.1[0].take();
    assert_eq!(listed["status"], "running");
    cancel(&server, &format!("/api/threads/t/runs/{}", listed["run_id"].as_str().unwrap())).await;

    Exit::after(child).await.with(130);
    command.ended().await;
    assert_eq!(script.exchanges().len(), 1);
}

#[tokio::test]
async fn commands_and_a_server_take_turns_on_one_thread() {
    let (model, home) = set_up().await;
    let server = home.serve(SIKA).await;
    let thread = server.thread().await;
    let scripts = ["a", "b", "c", "d"].map(|name| {
        model.script([bash(&format!("echo {name} >> log")), bash(&format!("echo {name} >> log")), Turn::say(name)])
    });
    let [a, b, c, d] = scripts.each_ref().map(|script| script.prompt());
    let command = async |task: &str| run(&home, &["--thread", &thread, task]).await.with(0).out;
    let served = async |task: &str| {
        let run = server.start(&thread, task, json!({"multitask_strategy": "enqueue"})).await;
        server.settled(&run).await["status"].to_string()
    };

    let ends = tokio::join!(command(&a), served(&b), command(&c), served(&d));

    assert_eq!(<[String; 4]>::from(ends), ["a\n", "\"success\"", "c\n", "\"success\""]);
    let log = read(&home, in_workspace(&home, &thread, "log")).replace('\n', "");
    assert!(log.len() == 8 && ["aa", "bb", "cc", "dd"].iter().all(|pair| log.contains(pair)), "{log}");
    assert_eq!(server.messages(&thread).await.len(), 4 * 6);
}
