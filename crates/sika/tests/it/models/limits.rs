//! Sparing a provider and the purse: the circuit breaker, the cap on calls, stated waits and caching.

use std::time::Duration;

use serde_json::{Value, json};
use sika_testkit::{Api, Fault, Gate, Home, ScriptedModel, Turn};

use super::{TASK, always, home, own_name};
use crate::SIKA;
use crate::spine::rig::run;

async fn ask(api: &Api, prompt: &str) -> String {
    api.stream(&api.thread().await, prompt, json!({})).await.answer().await
}

fn breaker(recovery_timeout_sec: u64) -> Value {
    let circuit_breaker = json!({"failure_threshold": 2, "recovery_timeout_sec": recovery_timeout_sec});
    json!({"model_fallbacks": ["spare"], "circuit_breaker": circuit_breaker})
}

#[tokio::test]
async fn a_model_that_is_down_is_left_alone_but_an_empty_balance_opens_no_circuit() {
    let (main, spare) = (ScriptedModel::start().await, ScriptedModel::start().await);
    spare.script_for("Play script", [own_name()]);
    let server = home(&[("main", &main), ("spare", &spare)], breaker(3600)).serve(SIKA).await;
    for (status, attempts) in [(402, 4), (503, 2)] {
        let script = main.script([always(Fault::Status(status))]);
        for _ in 0..4 {
            assert_eq!(ask(&server, &script.prompt()).await, "spare");
        }
        assert_eq!(script.exchanges().len(), attempts);
    }

    spare.script_for(TASK, [always(Fault::Status(401))]);
    let run = server.settled(&server.start(&server.thread().await, TASK, json!({})).await).await;
    let message = run["message"].as_str().unwrap();
    assert!(message.contains("`main` is rested") && message.contains("refused the key"), "{message}");
}

#[tokio::test]
async fn a_rested_model_gets_one_call_to_show_that_it_is_back() {
    let (main, spare) = (ScriptedModel::start().await, ScriptedModel::start().await);
    let script = main.script_for(TASK, [Turn::say("main").faults(vec![Fault::Status(503); 3])]);
    spare.script_for(TASK, [own_name()]);
    let server = home(&[("main", &main), ("spare", &spare)], breaker(0)).serve(SIKA).await;
    for (answer, attempts) in [("spare", 2), ("spare", 3), ("main", 4)] {
        assert_eq!((&*ask(&server, TASK).await, script.attempts(0)), (answer, attempts));
    }
}

#[tokio::test]
async fn the_cap_on_calls_holds_for_each_provider() {
    let (busy, other, gate) = (ScriptedModel::start().await, ScriptedModel::start().await, Gate::new());
    let held = busy.script_for(TASK, [Turn::say("Done.").hold(&gate)]);
    other.script_for(TASK, [own_name()]);
    let models = [("a", &busy), ("b", &busy), ("c", &other)];
    let server = home(&models, json!({"llm_call": {"max_concurrent_calls": 2}})).serve(SIKA).await;
    let mut runs = Vec::new();
    for name in ["a", "b", "a", "b", "c"] {
        runs.push(server.start(&server.thread().await, TASK, json!({"context": {"model_name": name}})).await);
    }
    held.attempted(0, 2).await;
    // By the time that the last run is over, the others have had every chance to call.
    assert_eq!(server.settled(&runs[4]).await["status"], "success");
    assert_eq!(held.attempts(0), 2);
    gate.open();
    for run in runs {
        assert_eq!(server.settled(&run).await["status"], "success");
    }
}

fn wait_of(seconds: u64) -> Turn {
    Turn::say("Done.").faults([Fault::StatusWith { status: 429, body: String::new(), retry_after: Some(seconds) }])
}

#[tokio::test]
async fn a_stated_wait_is_kept() {
    let provider = ScriptedModel::start().await;
    let script = provider.script([wait_of(1)]);
    assert_eq!(run(&Home::new(&provider), &[&script.prompt()]).await.out, "Done.\n");
    let exchanges = script.exchanges();
    assert!(exchanges[1].arrived - exchanges[0].arrived >= Duration::from_secs(1));
}

#[tokio::test]
async fn a_long_wait_is_shown_holds_no_place_and_can_be_cancelled() {
    let provider = ScriptedModel::start().await;
    let (waiting, quick) = (provider.script([wait_of(500)]), provider.script([Turn::say("Quick.")]));
    let server = Home::new(&provider).with_config(json!({"llm_call": {"max_concurrent_calls": 1}})).serve(SIKA).await;
    let mut events = server.stream(&server.thread().await, &waiting.prompt(), json!({})).await;
    let retry = loop {
        let event = events.next().await.unwrap();
        if event.data["type"] == "llm_retry" {
            break event.data;
        }
    };
    assert!(retry["reason"] == "rate" && retry["wait_ms"].as_u64() >= Some(500_000), "{retry}");
    assert_eq!(ask(&server, &quick.prompt()).await, "Quick.");
    server.post(&format!("{}/cancel", events.run_path()), json!({})).await;
    assert_eq!(server.settled(&events.run_path()).await["status"], "interrupted");
    assert_eq!(waiting.attempts(0), 1);
}

#[tokio::test]
async fn usage_shows_the_cache_hit_rate_and_prices_cached_tokens_apart() {
    let provider = ScriptedModel::start().await;
    let look = Turn::call("ls", json!({"path": "/mnt/user-data/workspace"})).usage(1000, 10, 0);
    provider.script_for(TASK, [look, Turn::say("Done.").usage(3000, 10, 3000)]);
    let pricing = json!({"input_per_million": 1000, "input_cache_hit_per_million": 100, "output_per_million": 10_000});
    let home = Home::new(&provider).with_model(json!({"pricing": pricing}));
    let ran = run(&home, &[TASK]).await;
    assert!(ran.err.contains("4000 tokens in (75% cached), 20 out, cost 1.5000"), "{}", ran.err);

    let server = home.serve(SIKA).await;
    let run = server.settled(&server.start(&server.thread().await, TASK, json!({})).await).await;
    assert_eq!((&run["cache_read_tokens"], &run["cache_hit_rate"]), (&json!(3000), &json!(0.75)));
}
