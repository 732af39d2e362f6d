//! What the web UI costs a browser.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;

use super::Figure;
use crate::browser;

#[derive(Deserialize)]
struct Measured {
    script_bytes: usize,
    open_ms: Vec<f64>,
    load_ms: Vec<f64>,
    longest_task_ms: f64,
    longest_task_cpu_ms: f64,
}

pub async fn long_thread(binary: &Path) -> Result<Vec<Figure>> {
    let figures = browser::play("speed", binary).await?.join("figures.json");
    let measured: Measured = serde_json::from_slice(&std::fs::read(figures)?)?;
    let time = |ms: f64| Duration::from_secs_f64(ms / 1e3);
    Ok(vec![
        Figure::size("Compressed JavaScript that the chat page loads", measured.script_bytes),
        Figure::median("Opening a 2,000-message thread from the list", measured.open_ms.into_iter().map(time)),
        Figure::median("Loading the page at that thread", measured.load_ms.into_iter().map(time)),
        Figure::time("Longest task while an answer streams into it", time(measured.longest_task_ms)),
        Figure::time("The same, by CPU time", time(measured.longest_task_cpu_ms)),
    ])
}
