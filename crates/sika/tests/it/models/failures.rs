//! Each kind of error: whether it is retried, who takes over, and what is said.

use std::fs;

use serde_json::json;
use sika_testkit::{Fault, Home, ScriptedModel, Turn};

use super::{TASK, always, home, own_name, refusal};
use crate::SIKA;
use crate::spine::rig::{Exit, run, sika};

#[tokio::test]
async fn each_kind_of_error_has_its_own_attempts_and_advice() {
    let provider = ScriptedModel::start().await;
    let server = Home::new(&provider).with_config(json!({"llm_call": {"retry_max_attempts": 3}})).serve(SIKA).await;
    let tomorrow = Fault::StatusWith { status: 429, body: String::new(), retry_after: Some(7200) };
    for (fault, attempts, advice) in [
        (refusal(401, "Incorrect API key"), 1, "Check its `api_key`"),
        (refusal(429, "Insufficient balance"), 1, "Top up the account"),
        (refusal(429, "Slow down"), 3, "run fewer tasks at once"),
        (tomorrow, 1, "a wait of 120 minutes"),
        (refusal(400, "Content Exists Risk"), 1, "Reword the request"),
        (refusal(404, "No such model"), 1, "Check `model`"),
        (refusal(503, "Overloaded"), 3, "Try again shortly"),
        (Fault::Cut, 3, "broke off"),
    ] {
        let (script, thread) = (provider.script([always(fault)]), server.thread().await);
        let run = server.settled(&server.start(&thread, &script.prompt(), json!({})).await).await;
        let message = run["message"].as_str().unwrap();
        assert!(run["status"] == "error" && message.contains("`scripted`") && message.contains(advice), "{run}");
        assert_eq!(script.exchanges().len(), attempts, "{message}");
        assert!(server.messages(&thread).await.iter().all(|message| message["type"] != "ai"), "{message}");
    }
}

#[tokio::test]
async fn a_task_that_never_fits_and_a_model_that_says_nothing_fail_the_run() {
    let provider = ScriptedModel::start().await;
    let home = Home::new(&provider).with_model(json!({"stream_chunk_timeout": 2, "max_retries": 0}));
    for (fault, advice) in [
        (refusal(400, "prompt is too long"), "Check its `context_window`"),
        (Fault::Empty, "empty reply twice"),
        (Fault::Stall, "raise its `stream_chunk_timeout`"),
    ] {
        let ran = run(&home, &[&provider.script([always(fault)]).prompt()]).await;
        assert!(ran.code == Some(1) && ran.out.is_empty() && ran.err.contains(advice), "{}", ran.err);
    }
}

#[tokio::test]
async fn a_retried_reply_holds_nothing_of_the_failed_attempts() {
    let provider = ScriptedModel::start().await;
    provider.script_for(TASK, [Turn::say("One two three four.").faults([Fault::Cut, Fault::Status(500)])]);
    let ran = run(&Home::new(&provider), &[TASK]).await;
    assert_eq!((ran.code, &*ran.out), (Some(0), "One two three four.\n"));
    assert!(ran.err.contains("attempt 2 of 5"), "{}", ran.err);
}

#[tokio::test]
async fn a_fallback_takes_over_unless_the_request_is_at_fault() {
    let (main, spare) = (ScriptedModel::start().await, ScriptedModel::start().await);
    let home = home(&[("main", &main), ("spare", &spare)], json!({"model_fallbacks": ["main", "spare"]}));
    spare.script_for("Play script", [own_name()]);
    let later = Fault::StatusWith { status: 429, body: String::new(), retry_after: Some(60) };
    for (fault, attempts, answer) in [
        (Fault::Status(503), 2, "spare\n"),
        (Fault::Status(401), 1, "spare\n"),
        (Fault::Status(402), 1, "spare\n"),
        (later, 1, "spare\n"),
        (Fault::Status(400), 1, ""),
    ] {
        let script = main.script([always(fault)]);
        let ran = run(&home, &[&script.prompt()]).await;
        assert_eq!((script.exchanges().len(), &*ran.out), (attempts, answer), "{}", ran.err);
        assert_eq!(ran.err.contains("Trying `spare` instead"), !answer.is_empty());
    }
}

#[tokio::test]
async fn when_every_model_fails_each_cause_is_told() {
    let (main, spare) = (ScriptedModel::start().await, ScriptedModel::start().await);
    main.script_for(TASK, [always(Fault::Status(402))]);
    spare.script_for(TASK, [always(Fault::Status(401))]);
    let home = home(&[("main", &main), ("spare", &spare)], json!({"model_fallbacks": ["spare"]}));
    let result = run(&home, &[TASK, "--json"]).await.json();
    let message = result["message"].as_str().unwrap();
    assert!(message.contains("out of credit") && message.contains("refused the key"), "{message}");
}

#[tokio::test]
async fn a_key_that_the_provider_echoes_is_neither_shown_nor_stored() {
    let (provider, key) = (ScriptedModel::start().await, Home::MODEL_KEY);
    let echo = format!("Bad header 'Bearer {key}' (key {}...)", &key[..14]);
    provider.script_for(TASK, [Turn::say("Never said.").faults([500, 401, 401].map(|status| refusal(status, &echo)))]);
    provider.on_side_call("echo tool", always(refusal(401, &echo)));
    let home = Home::new(&provider).with_config(json!({"log_level": "debug"}));

    let mut server = home.serve(SIKA).await;
    let stream = server.stream(&server.thread().await, TASK, json!({})).await;
    let path = stream.run_path();
    let mut seen = vec![format!("{:?}", stream.collect().await), server.settled(&path).await.to_string()];
    server.terminate().await;
    for arguments in [&["run", TASK][..], &["doctor"]] {
        let ran = Exit::of(&mut sika(&home, arguments)).await;
        seen.push(ran.out + &ran.err);
    }
    assert!(seen.iter().all(|text| text.contains("[hidden]")), "{seen:#?}");

    seen.push(server.log());
    let stored = fs::read_dir(home.data_dir()).unwrap().filter_map(|entry| fs::read(entry.unwrap().path()).ok());
    let stored: String = stored.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect();
    assert!(stored.contains(TASK) && !stored.contains(&key[..14]));
    assert!(seen.iter().all(|text| !text.contains(&key[..14])), "{seen:#?}");
}
