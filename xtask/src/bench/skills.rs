//! What installed skills cost a run that uses none of them.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use sika_testkit::Turn;

use super::rig::{Rig, WORKSPACE, filler};
use super::{Figure, meter};

const TURNS: u32 = 100;
/// Files that changed more lately than this are read again at each run.
const SETTLING: Duration = Duration::from_millis(2100);

/// Two servers take turns, so that both meet the same noise.
pub async fn installed(binary: &Path) -> Result<Vec<Figure>> {
    let rigs = [Rig::start(binary).await?, Rig::start(binary).await?];
    for number in 0..200 {
        let (home, folder) = (&rigs[1].home, format!(".sika/skills/installed-skill-{number}"));
        home.write(format!("{folder}/SKILL.md"), format!("---\ndescription: {}\n---\n{}", filler(40), filler(1000)));
        home.write(format!("{folder}/scripts/run.py"), filler(500));
    }
    tokio::time::sleep(SETTLING).await;
    let list = Turn::call("ls", json!({"path": WORKSPACE}));
    let first = rigs[1].run([list.clone()], "ready").await?.script.exchanges()[0].bytes;
    let (answer, with_tool) = (cpu(&rigs, None).await?, cpu(&rigs, Some(list)).await?);
    Ok(vec![
        Figure::size("A thread's first model request, with 200 skills", first),
        Figure::time("CPU for an answer, with the bundled skills", answer[0]),
        Figure::time("CPU for an answer, with 200 skills", answer[1]),
        Figure::time("CPU for a tool call and an answer, with the bundled skills", with_tool[0]),
        Figure::time("CPU for a tool call and an answer, with 200 skills", with_tool[1]),
    ])
}

async fn cpu(rigs: &[Rig; 2], step: Option<Turn>) -> Result<[Duration; 2]> {
    let mut spent = [Duration::ZERO; 2];
    for _ in 0..TURNS {
        for (rig, spent) in rigs.iter().zip(&mut spent) {
            let before = meter::cpu(rig.server.pid())?;
            rig.run(step.clone(), "hello").await?;
            *spent += meter::cpu(rig.server.pid())? - before;
        }
    }
    Ok(spent.map(|spent| spent / TURNS))
}
