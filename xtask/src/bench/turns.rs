//! What a turn without tools costs.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;
use sika_testkit::prose;

use super::rig::{Rig, filler};
use super::{Figure, meter};

pub async fn first_token(binary: &Path) -> Result<Vec<Figure>> {
    let rig = Rig::start(binary).await?;
    let mut delays = Vec::new();
    for _ in 0..51 {
        let run = rig.run([], "hello").await?;
        delays.push(run.words[0] - run.sent);
    }
    Ok(vec![Figure::median("Run request until its first token", delays)])
}

pub async fn cpu(binary: &Path) -> Result<Vec<Figure>> {
    const TURNS: u32 = 200;
    let rig = Rig::start(binary).await?;
    let before = meter::cpu(rig.server.pid())?;
    for _ in 0..TURNS {
        rig.run([], &filler(200)).await?;
    }
    let spent = meter::cpu(rig.server.pid())? - before;
    Ok(vec![Figure::time("CPU for a new thread and a 200-token answer", spent / TURNS)])
}

/// The servers take turns, so that all meet the same noise.
pub async fn recall(binary: &Path) -> Result<Vec<Figure>> {
    let rigs = [
        Rig::with_config(binary, json!({"memory": {"enabled": false}})).await?,
        Rig::start(binary).await?,
        Rig::start(binary).await?,
    ];
    let category = |number| if number % 50 == 0 { "preference" } else { "context" };
    let fact =
        |number| json!({"content": format!("Script {number}: {}", prose(number, 80)), "category": category(number)});
    let facts: Vec<_> = (0..1000).map(fact).collect();
    ensure!(rigs[2].server.post("/api/memory/import", json!({"facts": facts})).await.0 == 200, "no facts went in");
    let (mut delays, mut bytes) = ([const { Vec::new() }; 3], [0; 3]);
    for side in (0..3).cycle().take(3 * 101) {
        let run = rigs[side].run([], "hello").await?;
        delays[side].push(run.words[0] - run.sent);
        bytes[side] = run.script.exchanges()[0].bytes;
    }
    ensure!(bytes[2] > bytes[1] + 2000, "nothing was recalled");
    let names = ["First token, memory off", "First token, nothing remembered", "First token, 1,000 facts"];
    let times = names.into_iter().zip(delays).map(|(name, delays)| Figure::median(name, delays));
    Ok(times.chain([Figure::size("What the tool adds to the first request", bytes[1] - bytes[0])]).collect())
}
