//! Benchmarks: what the product itself costs, seen from outside, with a scripted model that answers at once.
//!
//! A scenario gives figures only after checking that the work was really done. To add one, write an
//! `async fn(&Path) -> Result<Vec<Figure>>` that takes the binary, and list it in [`SCENARIOS`].

mod documents;
mod export;
mod figure;
mod load;
mod meter;
mod research;
mod rig;
mod search;
mod skills;
mod startup;
mod tools;
mod turns;
mod ui;
mod workflows;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use tokio::process::Command;

use self::figure::Figure;
use crate::scenario::{Scenario, scenarios, select};
use crate::{Selection, programs};

const SCENARIOS: &[Scenario<Path, Vec<Figure>>] = scenarios![
    startup::serve,
    startup::with_mcp,
    startup::job,
    turns::first_token,
    turns::cpu,
    skills::installed,
    turns::recall,
    tools::file_steps,
    tools::bash_steps,
    tools::cold_sandbox,
    tools::big_write,
    documents::small,
    documents::large,
    export::english,
    export::chinese,
    research::side_by_side,
    load::hundred_turns,
    load::thousand_turns,
    load::crowd,
    search::many_threads,
    load::long_run,
    load::fan_out,
    workflows::beside_langgraph,
    workflows::growth,
    ui::long_thread,
];

const OPTIMISED: &str = "cargo run --release -p xtask -- bench --binary PATH";

const TIME_LIMIT: Duration = Duration::from_secs(900);

/// Prints a Markdown table, and returns whether every scenario passed.
pub async fn run(selection: &Selection) -> Result<bool> {
    let scenarios = select(SCENARIOS, &selection.names)?;
    let binary = selection.binary("release").await?;
    if cfg!(debug_assertions) {
        if selection.binary.is_none() {
            return rerun_optimised(&binary, &selection.names).await;
        }
        eprintln!("The client and model are a debug build, which inflates times. To avoid that: {OPTIMISED}");
    }
    let (mut table, mut failed) = (String::from("| Scenario | Measure | Result |\n|---|---|--:|\n"), 0);
    for scenario in scenarios {
        let figures = scenario.attempt(&binary, TIME_LIMIT).await;
        failed += usize::from(figures.is_none());
        for Figure { what, value } in figures.into_iter().flatten() {
            table += &format!("| `{}` | {what} | {value} |\n", scenario.name);
        }
    }
    print!("\n{table}");
    Ok(failed == 0)
}

/// The client and the scripted model are on the path being timed, so they need a release build too.
async fn rerun_optimised(binary: &Path, names: &[String]) -> Result<bool> {
    let mut xtask = Command::new(programs::build("xtask", "release").await?);
    Ok(xtask.args(["bench", "--binary"]).arg(binary).args(names).status().await?.success())
}
