//! What tool calls cost. A step runs from the end of the model's reply to its next request.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;
use sika_testkit::Turn;

use super::Figure;
use super::rig::{Rig, WORKSPACE, bash, filler, write_file};

pub async fn file_steps(binary: &Path) -> Result<Vec<Figure>> {
    let contents: Vec<_> = (0..15).map(|_| filler(200)).collect();
    let steps = contents.iter().enumerate().flat_map(|(number, content)| {
        let path = format!("{WORKSPACE}/{number}.txt");
        [write_file(&path, content), Turn::call("read_file", json!({"path": path}))]
    });
    let run = Rig::start(binary).await?.run(steps, "done").await?;
    for (number, content) in contents.iter().enumerate() {
        run.check_result(2 * number + 1, content)?;
    }
    Ok(vec![
        Figure::median("A `write_file` step", run.steps().into_iter().step_by(2)),
        Figure::median("A `read_file` step", run.steps().into_iter().skip(1).step_by(2)),
    ])
}

pub async fn bash_steps(binary: &Path) -> Result<Vec<Figure>> {
    let steps = 0..30;
    let commands = steps.clone().map(|step| bash(&format!("echo $(({step} * 111))")));
    let run = Rig::start(binary).await?.run(commands, "done").await?;
    for step in steps {
        run.check_result(step, &(step * 111).to_string())?;
    }
    Ok(vec![Figure::median("A `bash` step in a warm sandbox", run.steps().into_iter().skip(1))])
}

pub async fn cold_sandbox(binary: &Path) -> Result<Vec<Figure>> {
    let rig = Rig::start(binary).await?;
    let mut steps = Vec::new();
    for _ in 0..15 {
        let run = rig.run([bash("echo $((6 * 111))")], "done").await?;
        run.check_result(0, "666")?;
        steps.extend(run.steps());
    }
    Ok(vec![Figure::median("A thread's first `bash` step, which starts its sandbox", steps)])
}

pub async fn big_write(binary: &Path) -> Result<Vec<Figure>> {
    const PATH: &str = "/mnt/user-data/outputs/big.txt";
    let rig = Rig::start(binary).await?;
    let mut times = Vec::new();
    for _ in 0..9 {
        let (thread, content) = (rig.server.thread().await, filler(10_000));
        let run = rig.run_on(&thread, [write_file(PATH, &content).argument_chunks(3000)], "done").await?;
        let (_, written) = rig.server.get(&format!("/api/threads/{thread}/artifacts{PATH}")).await;
        ensure!(written == content, "the file is not what the model wrote");
        times.push(run.took);
    }
    Ok(vec![Figure::median("A run that streams a 60 KB file in 3,000 pieces, model included", times)])
}
