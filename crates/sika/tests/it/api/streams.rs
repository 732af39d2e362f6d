//! The stream modes, and streams that break, lag or come late.

use serde_json::{Value, json};
use sika_testkit::{Event, Events, Gate, Turn};

use super::column;
use crate::agent::rig::*;

fn named(events: &[Event], name: &str) -> Value {
    events.iter().filter(|event| event.event == name).map(|event| event.data.clone()).collect()
}

async fn until(events: &mut Events, is_last: impl Fn(&Event) -> bool) -> Vec<Event> {
    let mut seen = vec![events.next().await.expect("the stream goes on")];
    while !seen.last().is_some_and(&is_last) {
        seen.push(events.next().await.expect("the stream goes on"));
    }
    seen
}

async fn subscribe(rig: &Rig, wish: Value) -> Events {
    Events::open(rig.server.request("POST", &rig.at("/stream/events")).json(&wish).send().await.expect("a response"))
        .await
}

#[tokio::test]
async fn every_mode_tells_the_same_run() {
    let rig = Rig::start(PLAIN).await;
    let modes = json!({"stream_mode": ["values", "updates", "messages", "tasks", "checkpoints", "debug"], "stream_resumable": true, "durability": "sync"});
    let events = rig.play([write("a.txt", "x"), Turn::say("All is done.")], modes).await.events;
    let (state, last) = (rig.state().await, |name| items(&named(&events, name)).last().cloned().unwrap_or_default());
    assert_eq!(last("values"), state["values"]);
    assert_eq!(last("checkpoints")["checkpoint"], state["checkpoint"]);
    assert_eq!(last("messages/partial")[0]["content"], "All is done.");
    assert_eq!(last("messages/complete")[0], state["values"]["messages"][3]);

    let tasks = named(&events, "tasks");
    assert_eq!(column(&tasks, "name"), ["model", "model", "tools", "tools", "model", "model"]);
    assert!(
        items(&tasks)
            .chunks(2)
            .all(|pair| pair[0]["id"] == pair[1]["id"] && pair[1]["result"]["messages"][0].is_object())
    );
    assert_eq!(items(&named(&events, "debug")).len(), 6 + 4);
}

#[tokio::test]
async fn a_reader_who_stops_reading_holds_nothing_up_and_misses_nothing() {
    let rig = Rig::start(PLAIN).await;
    let answer = "word ".repeat(20_000);
    let script = rig.model.script([Turn::say(answer.trim())]);
    let events =
        rig.server.stream(&rig.thread, &script.prompt(), json!({"stream_mode": ["messages-tuple", "values"]})).await;
    let path = events.run_path();
    assert_eq!(rig.end_of(&path).await, "success");
    assert_eq!(events.answer().await, answer.trim());
    assert_eq!(rig.server.rejoin(&path, "-1").await.answer().await, answer.trim());
}

#[tokio::test]
async fn a_threads_stream_goes_from_run_to_run_and_can_be_rejoined() {
    let rig = Rig::start(PLAIN).await;
    rig.play([Turn::say("Before.")], PLAIN).await;
    let open = async |last: Option<String>| {
        let request = rig.server.request("GET", &rig.at("/stream?stream_mode=run_modes&stream_mode=lifecycle"));
        Events::open(request.header("last-event-id", last.unwrap_or_default()).send().await.expect("a response")).await
    };
    let (mut events, gate) = (open(None).await, Gate::new());
    rig.begin([Turn::say("One two three").hold_after_words(1, &gate)], PLAIN).await;
    let mut seen = until(&mut events, |event| !event.text().is_empty()).await;
    gate.open();
    rig.play([Turn::say(" four.")], json!({"multitask_strategy": "enqueue"})).await;

    let mut events = open(seen.last().and_then(|event| event.id.clone())).await;
    for _ in 0..2 {
        seen.extend(until(&mut events, |event| event.data["status"] == "run_done").await);
    }
    assert_eq!(sika_testkit::answer(&seen), "One two three four.");
}

#[tokio::test]
async fn the_thread_centric_protocol_resumes_in_the_middle_of_a_reply() {
    let rig = Rig::start(PLAIN).await;
    rig.play([Turn::say("Before.")], PLAIN).await;
    let (mut watcher, gate) = (subscribe(&rig, json!({"channels": ["lifecycle", "input"]})).await, Gate::new());
    let script = rig.model.script([Turn::say("一 二 三").reasoning("hm").hold_after_words(1, &gate)]);
    let start = json!({"id": 1, "method": "run.start", "params": {"input": {"messages": [script.prompt()]}}});
    assert_eq!(rig.ok("POST", &rig.at("/commands"), start).await["type"], "success");

    let data = |event: &Event| event.data["params"]["data"].clone();
    let mut seen = until(&mut subscribe(&rig, json!({"channels": ["messages"]})).await, |event| {
        data(event)["delta"]["text"].is_string()
    })
    .await;
    gate.open();
    assert_eq!(until(&mut watcher, |event| data(event)["event"] == "completed").await.len(), 2);
    let mut rest = subscribe(&rig, json!({"channels": ["messages"], "since": seen[seen.len() - 1].data["seq"]})).await;
    seen.extend(until(&mut rest, |event| data(event)["event"] == "message-finish").await);
    assert_eq!(seen.iter().map(|event| text(&data(event)["delta"]["text"]).to_owned()).collect::<String>(), "一 二 三");
    assert!(seen.is_sorted_by(|a, b| a.data["seq"].as_u64() < b.data["seq"].as_u64()));
}
