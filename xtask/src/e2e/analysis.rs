//! Real package managers through the sandbox's proxy, and a real chart. The model is scripted.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use sika_testkit::{Api, Home, Script, Turn};
use tokio::process::Command;

use super::Parts;
use crate::programs::{cache, conda_package, stdout_of};

const CHART: &str = "/mnt/user-data/outputs/figure-1.png";

const READ: &str = "import pandas as pd
totals = pd.read_excel('../uploads/销售.xlsx').groupby('地区')['收入'].sum().sort_values(ascending=False)
pd.__file__";

/// As models write it: with a font that few machines have.
const DRAW: &str = "import matplotlib.pyplot as plt
plt.rcParams['font.sans-serif'] = ['SimHei']
figure, axes = plt.subplots()
axes.bar_label(axes.bar(totals.index, totals))
axes.set(title='各地区收入', ylabel='收入（万元）')
plt.show()
print([(label.get_text(), int(bar.get_height())) for label, bar in zip(axes.get_xticklabels(), axes.patches)])";

/// Leaves the chart in the cache, to be looked at.
pub async fn chart_from_a_workbook(parts: &Parts) -> Result<()> {
    chart(parts, &parts.binary, "Read-only file system").await
}

/// With the machine's own pip and npm, and no config.
pub async fn pip_and_npm_install(parts: &Parts) -> Result<()> {
    install(parts, &parts.binary).await
}

/// Both of those under Landlock, in a user namespace that allows no others.
pub async fn without_namespaces(parts: &Parts) -> Result<()> {
    let barred = cache()?.join("without-namespaces");
    let bar = r#"echo 0 > /proc/sys/user/max_user_namespaces && exec "$0" "$@""#;
    let script = format!("#!/bin/sh\nexec unshare --map-root-user sh -c '{bar}' '{}' \"$@\"\n", parts.binary.display());
    std::fs::write(&barred, script)?;
    std::fs::set_permissions(&barred, PermissionsExt::from_mode(0o755))?;
    let server = Home::new(&parts.scripted).serve(&barred).await;
    let astray = Turn::call("bash", json!({"command": "ls /mnt/user-data"}));
    expect(&play(parts, &server, &server.thread().await, [astray]).await, 0, "only at $SANDBOX_ROOT/mnt")?;
    install(parts, &barred).await?;
    chart(parts, &barred, "Permission denied").await
}

/// `refusal` is what another thread gets when it tries to change the shared packages.
async fn chart(parts: &Parts, binary: &Path, refusal: &str) -> Result<()> {
    install_a_chinese_font().await?;
    // A Python of our own, since the machine's may have pandas already.
    let programs = conda_package("python", "=3.12").await?;
    let config = json!({"sandbox": {"environment": {"PATH": format!("{}:/usr/bin:/bin", programs.display())}}});
    let home = Home::new(&parts.scripted).with_config(config).with_model(json!({"supports_vision": true}));
    let rows = json!([["地区", "收入"], ["华东", 120], ["华北", 80], ["华东", 45], ["华南", 95], ["华北", -10]]);
    let (workbook, mut write) = (home.path().join("workbook.xlsx"), Command::new(programs.join("python3")));
    stdout_of(write.args(["-c", include_str!("workbook.py")]).arg(&workbook).arg(rows.to_string())).await?;

    let server = home.serve(binary).await;
    let thread = server.thread().await;
    ensure!(server.upload(&thread, &[("销售.xlsx", std::fs::read(workbook)?)]).await.0 == 200, "the upload failed");
    let present = Turn::call("present_files", json!({"filepaths": [CHART]}));
    let script = play(parts, &server, &thread, [python(READ), python(DRAW), present]).await;
    expect(&script, 0, "/cpython-312-")?;
    expect(&script, 1, &format!("[('华东', 165), ('华南', 95), ('华北', 70)]\n[Saved {CHART}]"))?;
    expect(&script, 2, "Presented")?;
    ensure!(!script.results(1)[0].contains("Glyph"), "a label has no font: {}", script.results(1)[0]);
    let last_request = script.requests().last().map(Value::to_string).unwrap_or_default();
    ensure!(last_request.contains("data:image/png;base64,"), "the model was not shown the chart");

    let chart = server.request("GET", &format!("/api/threads/{thread}/artifacts{CHART}")).send().await?;
    let kept = cache()?.join("chart.png");
    std::fs::write(&kept, chart.error_for_status()?.bytes().await?)?;
    eprintln!("      chart: {}", kept.display());

    let change = python("import numpy; open(numpy.__file__, 'a')");
    expect(&play(parts, &server, &server.thread().await, [change]).await, 0, refusal)
}

async fn install(parts: &Parts, binary: &Path) -> Result<()> {
    let server = Home::new(&parts.scripted).serve(binary).await;
    let commands = [
        // As scripts of skills do it: the install and the import in one process.
        "python3 -c 'import os; os.system(\"python3 -m pip install -q cowsay==6.1\"); import cowsay' && cowsay -t \"$((6 * 7))\"",
        "python3 -m venv own && own/bin/pip install -q cowsay==6.1 && own/bin/cowsay -t \"$((6 * 7))\"",
        "npm install --silent ms@2 && node -p 'require(\"ms\")(\"42s\")'",
        "npm install --silent --global semver@7 && semver --increment major 41.0.0",
    ];
    let turns = commands.map(|command| Turn::call("bash", json!({"command": command})));
    let script = play(parts, &server, &server.thread().await, turns).await;
    ["| 42 |", "| 42 |", "42000", "42.0.0"].iter().enumerate().try_for_each(|(step, text)| expect(&script, step, text))
}

fn python(code: &str) -> Turn {
    Turn::call("python", json!({"code": code}))
}

async fn play(parts: &Parts, api: &Api, thread: &str, turns: impl IntoIterator<Item = Turn>) -> Script {
    let script = parts.scripted.script(turns.into_iter().chain([Turn::say("done")]));
    let run = api.start(thread, &script.prompt(), json!({})).await;
    // Installing takes longer than the test kit waits for an event.
    while matches!(api.get(&run).await.1["status"].as_str(), Some("pending" | "running")) {
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    }
    script
}

fn expect(script: &Script, step: usize, text: &str) -> Result<()> {
    let results = script.results(step).concat();
    ensure!(results.contains(text), "step {step} did not give {text:?}, but:\n{results}");
    Ok(())
}

async fn install_a_chinese_font() -> Result<()> {
    let install = "apt-get update -qq && apt-get install -qq --yes fontconfig fonts-wqy-microhei";
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("fc-list :lang=zh | grep -q . || {{ {install}; }}")]);
    stdout_of(&mut shell).await.map(drop).context("install fontconfig and a Chinese font")
}
