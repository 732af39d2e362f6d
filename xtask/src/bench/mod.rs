//! Benchmarks: what the product itself costs, seen from outside, with a scripted model that answers at once.
//!
//! A scenario gives figures only after checking that the work was really done. To add one, write an
//! `async fn(&Path) -> Result<Vec<Figure>>` that takes the binary, and list it in [`SCENARIOS`].

mod figure;
mod load;
mod meter;
mod rig;
mod startup;
mod tools;
mod turns;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use self::figure::Figure;
use crate::Selection;
use crate::scenario::{Scenario, scenarios, select};

const SCENARIOS: &[Scenario<Path, Vec<Figure>>] = scenarios![
    startup::serve,
    startup::job,
    turns::first_token,
    turns::cpu,
    tools::file_steps,
    tools::bash_steps,
    tools::cold_sandbox,
    tools::big_write,
    load::long_thread_100,
    load::long_thread_1000,
    load::crowd,
];

const TIME_LIMIT: Duration = Duration::from_secs(900);

/// Prints a Markdown table, and returns how many scenarios failed.
pub async fn run(selection: &Selection) -> Result<usize> {
    let scenarios = select(SCENARIOS, &selection.names)?;
    let binary = selection.binary("release").await?;
    let (mut table, mut failed) = (String::from("| Scenario | Measure | Result |\n|---|---|--:|\n"), 0);
    for scenario in scenarios {
        let figures = scenario.attempt(&binary, TIME_LIMIT).await;
        failed += usize::from(figures.is_none());
        for Figure { what, value } in figures.into_iter().flatten() {
            table += &format!("| `{}` | {what} | {value} |\n", scenario.name);
        }
    }
    print!("\n{table}");
    Ok(failed)
}
