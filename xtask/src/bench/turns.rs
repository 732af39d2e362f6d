//! What a turn without tools costs.

use std::path::Path;

use anyhow::Result;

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
