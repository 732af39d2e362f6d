//! The workflow engine over the real store, by the `speed` example of its crate, and LangGraph on the
//! same graphs. Each program checks its result and times only its run.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use tokio::process::Command;

use super::Figure;
use crate::programs::{build_target, python_environment, stdout_of};

const RUNS: usize = 5;

pub async fn beside_langgraph(_: &Path) -> Result<Vec<Figure>> {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/bench/workflows");
    let (speed, python) = (example().await?, python_environment("langgraph", &sources.join("requirements.txt")).await?);
    let mut figures = Vec::new();
    for (what, shape, size) in
        [("1,000-step loop", "loop", 1000), ("1,000-way map", "map", 1000), ("two uneven branches", "branches", 4)]
    {
        for (name, synchronous) in [("LangGraph", "FULL"), ("LangGraph without fsync", "NORMAL")] {
            let (mut ours, mut theirs) = (Duration::MAX, Duration::MAX);
            for _ in 0..RUNS {
                let mut peer = Command::new(python.join("python"));
                ours = ours.min(time(&mut Command::new(&speed), shape, size).await?);
                theirs = theirs.min(time(peer.arg(sources.join("peer.py")).arg(synchronous), shape, size).await?);
            }
            figures.push(pair(what, ours, name, theirs));
        }
    }
    Ok(figures)
}

pub async fn growth(_: &Path) -> Result<Vec<Figure>> {
    let (speed, mut figures) = (example().await?, Vec::new());
    for shape in ["chain", "loop", "map"] {
        let (mut small, mut large) = (Duration::MAX, Duration::MAX);
        for _ in 0..RUNS {
            small = small.min(time(&mut Command::new(&speed), shape, 1000).await?);
            large = large.min(time(&mut Command::new(&speed), shape, 10_000).await?);
        }
        figures.push(pair(shape, small, "ten times the size", large));
    }
    Ok(figures)
}

async fn example() -> Result<PathBuf> {
    build_target("sika-workflow", "release", &["--example", "speed"]).await
}

async fn time(program: &mut Command, shape: &str, size: u32) -> Result<Duration> {
    Ok(Duration::from_secs_f64(stdout_of(program.args([shape, &size.to_string()])).await?.trim().parse()?))
}

fn pair(what: &'static str, first: Duration, name: &str, second: Duration) -> Figure {
    let [a, b] = [first, second].map(|time| Figure::time("", time).value);
    Figure { what, value: format!("{a}; {name} {b} ({:.1}×)", second.div_duration_f64(first)) }
}
