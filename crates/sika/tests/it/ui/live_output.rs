use serde_json::{Value, json};
use sika_testkit::{Events, Home, ScriptedModel, Turn};

use super::{bash, text};
use crate::SIKA;

/// The `tool_output` events up to the one that ends with `end`.
async fn output_until(events: &mut Events, end: &str) -> Vec<Value> {
    let mut pieces = Vec::<Value>::new();
    while pieces.last().is_none_or(|last| !text(&last["text"]).ends_with(end)) {
        pieces.extend(Some(events.next().await.unwrap().data).filter(|data| data["type"] == "tool_output"));
    }
    pieces
}

#[tokio::test]
async fn a_command_is_heard_while_it_runs_and_a_late_reader_gets_only_the_end() {
    let model = ScriptedModel::start().await;
    let server = Home::new(&model).serve(SIKA).await;
    let wait = |name| format!("until [ -e ../uploads/{name} ]; do sleep 0.05; done");
    // The second character is cut in two.
    let command =
        format!(r"printf '你\xe5'; {}; printf '\xa5\xbd'; {}; seq 200000; {}", wait("a"), wait("b"), wait("c"));
    let script = model.script([bash(&command), Turn::say("Done.")]);
    let thread = server.thread().await;
    let mut events = server.stream(&thread, &script.prompt(), Value::Null).await;
    for (offset, piece, file) in [(0, "你", "a"), (3, "好", "b")] {
        let pieces = output_until(&mut events, piece).await;
        assert_eq!((pieces.len(), &pieces[0]["offset"], text(&pieces[0]["text"])), (1, &json!(offset), piece));
        server.upload(&thread, &[(file, "go")]).await;
    }
    output_until(&mut events, "\n200000\n").await;

    let run = events.run_path();
    let late = output_until(&mut server.rejoin(&run, None).await, "\n200000\n").await;
    let length = text(&late[0]["text"]).len();
    assert!(late.len() == 1 && length <= 16 << 10);
    assert_eq!(late[0]["offset"], 6 + 1_288_895 - length);

    server.upload(&thread, &[("c", "go")]).await;
    assert_eq!(events.answer().await, "Done.");
    let replayed = server.rejoin(&run, None).await.collect().await;
    assert!(replayed.iter().all(|event| event.data["type"] != "tool_output"));
}
