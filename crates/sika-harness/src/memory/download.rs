//! The embedded model's files: fetched once from the hub, checked, and loaded on first use.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{LOCATION, RANGE};
use reqwest::{Response, StatusCode, Url};
use sha2::{Digest, Sha256};
use sika_core::BlobId;
use sika_memory::{Encoder, LOCAL_MODEL};
use tokio::io::AsyncWriteExt;
use tokio::sync::Mutex;

use crate::Config;
use crate::setup::{Setup, blocking};

const HUB: &str = "https://huggingface.co";
const MAX_REDIRECTS: usize = 5;
const SILENCE: Duration = Duration::from_secs(60);

type Failure = Box<dyn Error + Send + Sync>;

#[derive(Default)]
pub struct Local(Mutex<Option<Arc<Encoder>>>);

impl Local {
    pub async fn encoder(&self, config: &Config) -> Result<Arc<Encoder>, String> {
        let mut loaded = self.0.lock().await;
        if let Some(encoder) = &*loaded {
            return Ok(encoder.clone());
        }
        let folder = folder(config);
        let damaged = |folder: &Path, error| format!("cannot load the model ({error}); delete {}", folder.display());
        let encoder = blocking(move || Encoder::load(&folder).map_err(|error| damaged(&folder, error))).await?;
        Ok(loaded.insert(Arc::new(encoder)).clone())
    }

    pub async fn unload(&self) {
        self.0.lock().await.take();
    }
}

fn folder(config: &Config) -> PathBuf {
    config.data_dir.join("models").join(LOCAL_MODEL.name)
}

pub fn is_complete(config: &Config) -> bool {
    LOCAL_MODEL.files.iter().all(|(name, ..)| folder(config).join(name).exists())
}

/// The bytes that are here, and all there are.
pub fn progress(config: &Config) -> (u64, u64) {
    let here = |name| {
        let path = folder(config).join(name);
        path.metadata().or_else(|_| path.with_extension("part").metadata()).map_or(0, |found| found.len())
    };
    LOCAL_MODEL.files.iter().fold((0, 0), |(done, all), (name, size, _)| (done + here(name), all + size))
}

pub async fn fetch(setup: &Setup) -> Result<(), String> {
    if is_complete(&setup.config) {
        return Ok(());
    }
    fetch_missing(setup).await.map_err(|error| {
        let cause = innermost(&*error);
        format!("cannot download {}: {cause}. To use a mirror of the hub, set HF_ENDPOINT", LOCAL_MODEL.name)
    })
}

async fn fetch_missing(setup: &Setup) -> Result<(), Failure> {
    let (folder, hub) = (folder(&setup.config), setup.config.env.get("HF_ENDPOINT").unwrap_or(HUB.into()));
    fs::create_dir_all(&folder)?;
    // Users' jobs, and other processes, take turns.
    let turn = File::create(folder.join("lock"))?;
    while let Err(fs::TryLockError::WouldBlock) = turn.try_lock() {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    for (name, size, digest) in LOCAL_MODEL.files.into_iter().filter(|(name, ..)| !folder.join(name).exists()) {
        let url = format!("{}/{}/resolve/{}/{name}", hub.trim_end_matches('/'), LOCAL_MODEL.name, LOCAL_MODEL.revision);
        let (path, part) = (folder.join(name), folder.join(name).with_extension("part"));
        receive(setup, url.parse()?, &part, size).await?;
        blocking(move || {
            if digest_of(&part)?.as_str() == digest {
                return fs::rename(part, path);
            }
            fs::remove_file(part).and(Err(io::Error::other(format!("{name} did not arrive as it was published"))))
        })
        .await?;
    }
    Ok(())
}

/// Goes on from where an earlier try stopped.
async fn receive(setup: &Setup, url: Url, part: &Path, size: u64) -> Result<(), Failure> {
    let mut file = tokio::fs::File::options().create(true).append(true).open(part).await?;
    let mut length = file.metadata().await?.len();
    if length < size {
        let mut response = tokio::time::timeout(SILENCE, get(setup, url, length)).await??;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            length = 0;
            file.set_len(0).await?;
        }
        while length < size
            && let Some(chunk) = tokio::time::timeout(SILENCE, response.chunk()).await??
        {
            length += chunk.len() as u64;
            file.write_all(&chunk).await?;
        }
    }
    Ok(file.sync_all().await?)
}

/// The models' client follows no redirect to another host, since it may carry a key. This carries none.
async fn get(setup: &Setup, mut url: Url, from: u64) -> Result<Response, Failure> {
    for _ in 0..=MAX_REDIRECTS {
        let request = setup.models.http.client(&url).await?.get(url).header(RANGE, format!("bytes={from}-"));
        let response = request.send().await?;
        match response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
            Some(location) => url = response.url().join(location.to_str()?)?,
            None if response.status().is_success() => return Ok(response),
            None => return Err(format!("the hub answered {}", response.status()).into()),
        }
    }
    Err("the hub redirects too often".into())
}

fn digest_of(path: &Path) -> io::Result<BlobId> {
    let (mut file, mut hasher, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 1 << 20]);
    while let length @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..length]);
    }
    Ok(BlobId::from_digest(&hasher.finalize()))
}

pub fn cause(error: impl Error + 'static) -> String {
    innermost(&error)
}

/// It is the one that a person can act on, and it quotes no URL.
fn innermost(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
