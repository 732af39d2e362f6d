//! A real llama.cpp server with a 135M-parameter model: enough to test wire formats, not an agent's skill.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use sika_testkit::{http_client, patiently};
use tokio::process::{Child, Command};

use super::gguf;
use crate::programs::{cache, conda_package, stdout_of};

const MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

pub struct Llama {
    /// The server's origin, without `/v1`.
    pub url: String,
    process: Child,
}

impl Llama {
    /// The server refuses any other key.
    pub const KEY: &str = "llama-e2e-key";
    pub const CONTEXT_TOKENS: usize = 8192;

    pub async fn start() -> Result<Self> {
        let bin = conda_package("llama.cpp", "=*=cpu*").await?;
        let weights = weights(&bin).await?;
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let log_path = cache()?.join("llama-server.log");
        let log = File::create(&log_path)?;
        let process = Command::new(bin.join("llama-server"))
            .args(["--host", "127.0.0.1", "--port", &port.to_string(), "--api-key", Self::KEY])
            .args(["--ctx-size", &Self::CONTEXT_TOKENS.to_string(), "--parallel", "1", "--threads", "1"])
            // Greedy and short, so that runs repeat and a rambling reply ends.
            .args(["--temp", "0", "--n-predict", "128"])
            .args(["--jinja", "--chat-template", include_str!("template.jinja"), "--model"])
            .arg(weights)
            .stdout(log.try_clone()?)
            .stderr(log)
            .kill_on_drop(true)
            .spawn()?;
        let mut llama = Self { url: format!("http://127.0.0.1:{port}"), process };
        patiently("llama-server to load the model", llama.ready(&log_path)).await?;
        Ok(llama)
    }

    async fn ready(&mut self, log: &Path) -> Result<()> {
        let (http, health) = (http_client(), format!("{}/health", self.url));
        while !http.get(&health).send().await.is_ok_and(|response| response.status().is_success()) {
            if let Some(status) = self.process.try_wait()? {
                bail!("llama-server ended ({status}):\n{}", fs::read_to_string(log)?);
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }
}

/// Downloads and converts the model on first use.
async fn weights(bin: &Path) -> Result<PathBuf> {
    let cached = cache()?.join(format!("{}.gguf", MODEL.replace('/', "--")));
    if cached.exists() {
        return Ok(cached);
    }
    eprintln!("      downloading {MODEL}");
    let scratch = tempfile::tempdir_in(cache()?)?;
    for name in gguf::SOURCES {
        let mut curl = Command::new("curl");
        curl.args(["--fail", "--silent", "--show-error", "--location", "--retry", "2", "--output", name]);
        stdout_of(curl.arg(format!("https://huggingface.co/{MODEL}/resolve/main/{name}")).current_dir(&scratch))
            .await?;
    }
    let (wide, narrow) = (scratch.path().join("bf16.gguf"), scratch.path().join("q8.gguf"));
    gguf::convert(scratch.path(), &wide)?;
    // Eight-bit weights run several times faster on a CPU.
    stdout_of(Command::new(bin.join("llama-quantize")).args([&wide, &narrow]).args(["Q8_0", "1"])).await?;
    fs::rename(narrow, &cached)?;
    Ok(cached)
}
