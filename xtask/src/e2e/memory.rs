//! Memory's screens, and the embedded model as the hub serves it.

use anyhow::{Result, ensure};
use serde_json::json;
use sika_memory::{Encoder, LOCAL_MODEL};
use sika_testkit::Home;
use tokio::process::Command;

use super::Parts;
use crate::browser;
use crate::programs::{conda_package, stdout_of};

const REFERENCE: &str = "import json, sys
from sentence_transformers import SentenceTransformer
model = SentenceTransformer(sys.argv[1], revision=sys.argv[2], device='cpu').float()
print(json.dumps(model.encode(json.loads(sys.argv[3])).tolist()))";
/// How the hub is reached from here.
const NETWORK: [&str; 5] = ["HF_ENDPOINT", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"];

pub async fn screens(parts: &Parts) -> Result<()> {
    browser::play("memory", &parts.binary).await.map(drop)
}

/// The binary downloads it and searches across languages, and its vectors are sentence-transformers'.
pub async fn embedded_model(parts: &Parts) -> Result<()> {
    let home = Home::new(&parts.scripted).with_config(json!({"memory": {"embedding": "local"}}));
    let sika = async |arguments: &[&str]| {
        let mut command = home.command(&parts.binary);
        command.envs(std::env::vars().filter(|(name, _)| NETWORK.contains(&&*name.to_uppercase())));
        stdout_of(command.arg("memory").args(arguments).arg("--data-dir").arg(home.data_dir())).await
    };
    for fact in ["Is allergic to peanuts", "Drives an old van", "Plays the cello"] {
        sika(&["add", fact]).await?;
    }
    sika(&["index"]).await?;
    let found = sika(&["search", "我不能吃什么？", "--limit", "1"]).await?;
    ensure!(found.contains("peanuts"), "it found {found}");

    let long = "季度报告显示收入增长。".repeat(100);
    let texts = [
        "Hello, world!",
        "用户偏好 Python（3.12）和ＡＢＣ。",
        "naïve café ½ 🙂\n\n| a | b |",
        "𠀀𠀁 Привет",
        "",
        &long,
    ];
    let ours = Encoder::load(&home.data_dir().join("models").join(LOCAL_MODEL.name))?.embed(&texts)?;
    let mut python = Command::new(conda_package("sentence-transformers", " pytorch-cpu").await?.join("python"));
    python.args(["-c", REFERENCE, LOCAL_MODEL.name, LOCAL_MODEL.revision, &json!(texts).to_string()]);
    let theirs: Vec<Vec<f32>> = serde_json::from_str(&stdout_of(&mut python).await?)?;
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    for (place, text) in texts.iter().enumerate() {
        let (ours, theirs) = (&ours[place], &theirs[place]);
        let cosine = dot(ours, theirs) / (dot(ours, ours) * dot(theirs, theirs)).sqrt();
        ensure!(cosine >= 0.999, "the cosine is {cosine} for {text:.40}");
    }
    Ok(())
}
