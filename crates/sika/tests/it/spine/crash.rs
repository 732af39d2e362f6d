//! Killing the server at random points of a long run.

use std::time::Duration;

use serde_json::{Value, json};
use sika_testkit::Turn;

use super::rig::{bash, in_workspace, read, set_up, until};
use crate::SIKA;

const STEPS: usize = 30;

#[tokio::test(flavor = "multi_thread")]
async fn a_run_finishes_and_repeats_no_call_wherever_it_is_killed() {
    let cut_short: usize = futures::future::join_all((0..4).map(kill_again_and_again)).await.into_iter().sum();
    assert!(cut_short > 0, "no kill landed in a call, so the test shows too little");
}

/// Each call with effects appends its own mark to one file, so a repeat would show there.
fn step(number: usize) -> Turn {
    // The first waits to be killed, so that one kill lands in a call however busy the machine is.
    let command = bash(&format!("echo {number}.0 >> log; sleep {}", if number == 0 { 300.0 } else { 0.02 }));
    let append = json!({"path": "log", "content": format!("{number}.1\n"), "append": true});
    let turn = match number % 3 {
        0 => command,
        1 => command.and_call("write_file", append),
        _ => command.and_call("ls", json!({"path": "/mnt/user-data/workspace"})),
    };
    turn.reasoning("On to the next step.").pace(Duration::from_millis(1))
}

/// Returns how many calls a kill cut short.
async fn kill_again_and_again(seed: u64) -> usize {
    let (model, home) = set_up().await;
    let home = home.with_config(json!({"read_before_write": {"enabled": false}}));
    let script = model.script((0..STEPS).map(step).chain([Turn::say("All done.")])).without_bodies();
    let mut server = home.serve(SIKA).await;
    let thread = server.thread().await;
    let run = server.start(&thread, &script.prompt(), Value::Null).await;

    until("the first call", || in_workspace(&home, &thread, "log").exists()).await;
    server.restart().await;

    let mut random = fastrand::Rng::with_seed(seed);
    // A step may be drawn twice, and then the second kill lands in the recovery from the first.
    let mut victims: Vec<usize> = (0..20).map(|_| random.usize(..=STEPS)).collect();
    victims.sort();
    for victim in victims {
        script.reached(victim).await;
        tokio::time::sleep(Duration::from_micros(random.u64(..60_000))).await;
        server.restart().await;
    }

    assert_eq!(server.settled(&run).await["status"], "success", "seed {seed}");
    assert_eq!(model.refusals(), [""; 0], "seed {seed}");
    let messages = server.messages(&thread).await;
    assert_eq!(messages.iter().filter(|message| message["type"] == "ai").count(), STEPS + 1, "seed {seed}");
    assert_eq!(messages[messages.len() - 1]["content"], "All done.");

    let (log, mut cut_short) = (read(&home, in_workspace(&home, &thread, "log")), 0);
    for number in 0..STEPS {
        let results = script.results(number);
        assert_eq!(results.len(), if number % 3 == 0 { 1 } else { 2 }, "seed {seed}, step {number}");
        for (index, result) in results.iter().enumerate() {
            let effects = log.lines().filter(|line| *line == format!("{number}.{index}")).count();
            let interrupted = result.contains("interrupted");
            let is_right = match (number % 3, index) {
                // One that only reads runs again.
                (2, 1) => !interrupted,
                _ => effects == 1 || (effects == 0 && interrupted),
            };
            assert!(is_right, "seed {seed}: call {number}.{index} took effect {effects} times, and gave {result:?}");
            cut_short += usize::from(interrupted);
        }
    }
    cut_short
}
