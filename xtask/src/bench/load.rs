//! How the product holds up under long threads and many runs.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use serde_json::json;
use sika_testkit::Turn;

use super::rig::{Rig, Run, WORKSPACE, bash, filler, write_file};
use super::{Figure, meter};

const SAMPLES: usize = 9;

pub async fn hundred_turns(binary: &Path) -> Result<Vec<Figure>> {
    long_thread(binary, 100).await
}

pub async fn thousand_turns(binary: &Path) -> Result<Vec<Figure>> {
    long_thread(binary, 1000).await
}

/// Each turn writes a file of 150 words and answers in 150 more. Nothing is compacted.
async fn long_thread(binary: &Path, turns: usize) -> Result<Vec<Figure>> {
    let mut rig = Rig::with_config(binary, json!({"summarization": {"enabled": false}})).await?;
    let (thread, disk_before) = (rig.server.thread().await, meter::disk(&rig.home.data_dir())?);
    let (mut runs, mut text_bytes) = (Vec::new(), 0);
    for turn in 0..turns {
        let (content, answer) = (filler(150), filler(150));
        text_bytes += content.len() + answer.len();
        runs.push(rig.run_on(&thread, [write_file(&format!("{WORKSPACE}/{turn}.txt"), &content)], &answer).await?);
    }
    let disk = meter::disk(&rig.home.data_dir())?.saturating_sub(disk_before);
    let files = rig.run_on(&thread, [bash(&format!("cat {WORKSPACE}/*.txt | wc -c"))], "done").await?;
    files.check_result(0, &(text_bytes / 2).to_string())?;
    ensure!(files.script.exchanges()[0].bytes > text_bytes, "the model was not sent the whole thread");

    let mut opens = Vec::new();
    for _ in 0..SAMPLES {
        opens.push(open(&rig, &thread, text_bytes).await?);
    }
    rig.server.restart().await;
    let cold_open = open(&rig, &thread, text_bytes).await?;

    let exchanges: Vec<_> = runs.iter().flat_map(|run| run.script.exchanges()).collect();
    let repeated = exchanges.iter().map(|exchange| exchange.shared_prefix).sum();
    let last = &runs[turns - SAMPLES..];
    Ok(vec![
        Figure::median("A one-tool turn at the end, model included", last.iter().map(|run| run.took)),
        Figure::median("The same, less the model's time", last.iter().map(without_model)),
        Figure::size("Growth of the data folder, the agent's files included", disk),
        Figure::median("Fetching the thread's state", opens),
        Figure::time("The same, first after a restart", cold_open),
        Figure::share(
            "Request bytes that repeat the previous request's start",
            repeated,
            exchanges.iter().map(|exchange| exchange.bytes).sum(),
        ),
    ])
}

/// The scripted model parses and checks every request whole, which takes a while once they are large.
fn without_model(run: &Run) -> Duration {
    let exchanges = run.script.exchanges();
    let reading =
        exchanges.iter().filter_map(|each| Some(each.words.first().copied().or(each.answered)? - each.arrived));
    run.took.saturating_sub(reading.sum())
}

async fn open(rig: &Rig, thread: &str, text_bytes: usize) -> Result<Duration> {
    let began = Instant::now();
    let state = rig.server.request("GET", &format!("/api/threads/{thread}/state")).send().await?.bytes().await?;
    let took = began.elapsed();
    ensure!(state.len() > text_bytes, "the state is too short to hold the thread");
    Ok(took)
}

/// A hundred runs start within a second, and each streams 25 tokens a second for four seconds.
pub async fn crowd(binary: &Path) -> Result<Vec<Figure>> {
    const RUNS: u32 = 100;
    let rig = &Rig::start(binary).await?;
    let cpu_before = meter::cpu(rig.server.pid())?;
    let runs = try_join_all((0..RUNS).map(|number| async move {
        tokio::time::sleep(Duration::from_secs(1) * number / RUNS).await;
        let answer = filler(100);
        rig.play(&rig.server.thread().await, [Turn::say(&answer).pace(Duration::from_millis(40))], &answer).await
    }))
    .await?;
    let cpu = meter::cpu(rig.server.pid())? - cpu_before;

    let first_end = runs.iter().map(|run| run.sent + run.took).min();
    ensure!(runs.iter().all(|run| Some(run.words[0]) < first_end), "the runs did not all stream at once");
    let lags = runs.iter().flat_map(|run| {
        let sent = run.script.exchanges().into_iter().flat_map(|exchange| exchange.words);
        sent.zip(&run.words).map(|(sent, seen)| *seen - sent)
    });
    Ok(vec![
        Figure::percentile("Token delay with 100 runs streaming, 99th percentile", 99, lags),
        Figure::time("CPU for each of those runs", cpu / RUNS),
        Figure::size("Peak resident memory", meter::peak_memory(rig.server.pid())?),
    ])
}
