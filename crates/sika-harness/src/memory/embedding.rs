//! Vectors, from the embedded model or a provider's endpoint. They are made in the background, and a
//! search does without whichever are missing.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sika_core::UserId;
use sika_memory::{LOCAL_MODEL, Vector};
use sika_sandbox::FileError;
use sika_store::{Job, JobKind, Store, StoreError};

use super::download;
use super::settings::{Embedding, Endpoint};
use crate::setup::{Setup, blocking};
use crate::{Harness, HarnessError, clip};

/// DashScope takes no more at once.
const BATCH: u32 = 10;
const QUERY_WAIT: Duration = Duration::from_secs(5);
const BATCH_WAIT: Duration = Duration::from_secs(120);
const RETRY_AFTER: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: usize = 16 << 20;

/// The vectors of one user's passages.
#[derive(Clone)]
pub struct Vectors {
    pub(super) setup: Arc<Setup>,
    pub(super) store: Store,
}

#[derive(Serialize, JsonSchema)]
pub struct VectorStatus {
    /// Null while search goes by keyword alone.
    pub model: Option<String>,
    /// The config has chosen, so the switch has no say.
    pub configured: bool,
    /// The bytes of the embedded model that are here, and its size.
    pub download: Option<(u64, u64)>,
    /// The passages that have no vector yet.
    pub waiting: u64,
    pub problem: Option<String>,
}

impl Harness {
    pub fn vectors(&self) -> Vectors {
        Vectors { setup: self.workers().current.fresh(), store: self.store().clone() }
    }
}

impl Vectors {
    pub async fn status(&self) -> Result<VectorStatus, StoreError> {
        let embedding = self.embedding();
        let model = embedding.as_ref().map(name_of);
        Ok(VectorStatus {
            configured: self.setup.settings().memory.embedding.is_some(),
            download: matches!(embedding, Some(Embedding::Local)).then(|| download::progress(&self.setup.config)),
            waiting: if let Some(model) = &model { self.store.count_unembedded(model).await? } else { 0 },
            problem: self.setup.memory.problem.lock().clone().filter(|_| model.is_some()),
            model,
        })
    }

    /// Turns the embedded model on or off for all users.
    pub async fn switch(&self, on: bool) -> Result<(), HarnessError> {
        if self.setup.settings().memory.embedding.is_some() {
            return Err(HarnessError::Conflict("the config sets `memory.embedding`; change it there".into()));
        }
        let switch = self.switch_file();
        let flip = move || {
            if on {
                std::fs::write(switch, "")
            } else if switch.exists() {
                std::fs::remove_file(switch)
            } else {
                Ok(())
            }
        };
        blocking(flip).await.map_err(|error| FileError::from_io("the data folder", error))?;
        self.setup.memory.local.unload().await;
        Ok(self.request().await?)
    }

    /// Has the missing vectors made in the background.
    pub(super) async fn request(&self) -> Result<(), StoreError> {
        if self.embedding().is_some() {
            let user = self.store.user();
            self.store.add_job(JobKind::Embed, format!("/embed/{user}"), serde_json::to_string(&user)?).await?;
            self.setup.wake.notify_one();
        }
        Ok(())
    }

    /// The model's name, empty without one, and the query's vector if it can be had now.
    pub(super) async fn of_query(&self, query: &str) -> (String, Option<Vector>) {
        let Some(embedding) = self.embedding() else { return Default::default() };
        let is_ready = !matches!(embedding, Embedding::Local) || download::is_complete(&self.setup.config);
        let mut vector = None;
        if is_ready && !query.trim().is_empty() {
            let made = self.embed(&embedding, vec![query.into()], QUERY_WAIT).await;
            vector = made
                .inspect_err(|problem| tracing::warn!("searching by keyword alone: {problem}"))
                .unwrap_or_default()
                .pop();
        }
        (name_of(&embedding), vector)
    }

    fn embedding(&self) -> Option<Embedding> {
        self.setup
            .settings()
            .memory
            .embedding
            .clone()
            .or_else(|| self.switch_file().exists().then_some(Embedding::Local))
    }

    fn switch_file(&self) -> std::path::PathBuf {
        self.setup.config.data_dir.join("local-embedding")
    }

    /// Downloads the model if need be, makes a few of the missing vectors, and returns whether any were.
    pub async fn fill_some(&self) -> Result<bool, String> {
        let Some(embedding) = self.embedding() else { return Ok(false) };
        if matches!(embedding, Embedding::Local) {
            download::fetch(&self.setup).await?;
        }
        let model = name_of(&embedding);
        let batch = self.store.unembedded(&model, BATCH).await.map_err(|error| error.to_string())?;
        if batch.is_empty() {
            return Ok(false);
        }
        let vectors =
            self.embed(&embedding, batch.iter().map(|(_, _, text)| text.clone()).collect(), BATCH_WAIT).await?;
        let rows = batch.into_iter().zip(vectors).map(|((shelf, id, _), vector)| (shelf, id, vector.to_bytes()));
        self.store.set_vectors(&model, rows.collect()).await.map(|()| true).map_err(|error| error.to_string())
    }

    async fn embed(&self, embedding: &Embedding, texts: Vec<String>, wait: Duration) -> Result<Vec<Vector>, String> {
        let vectors = match embedding {
            Embedding::Local => {
                let encoder = self.setup.memory.local.encoder(&self.setup.config).await?;
                blocking(move || encoder.embed(&texts)).await.map_err(|error| error.to_string())?
            }
            Embedding::Endpoint(endpoint) => {
                let asked = tokio::time::timeout(wait, self.ask(endpoint, &texts)).await;
                let answer = asked.unwrap_or_else(|_| Err("it did not answer in time".into()));
                let hidden =
                    |problem: String| endpoint.api_key.iter().fold(problem, |text, key| text.replace(key, "[key]"));
                answer.map_err(|problem| {
                    format!("the embedding model `{}` failed: {}", endpoint.model, hidden(problem))
                })?
            }
        };
        Ok(vectors.iter().map(|values| Vector::new(values)).collect())
    }

    /// OpenAI's `/embeddings`, which most providers and Ollama follow.
    async fn ask(&self, endpoint: &Endpoint, texts: &[String]) -> Result<Vec<Vec<f32>>, String> {
        #[derive(Deserialize)]
        struct Answer {
            data: Vec<Row>,
        }
        #[derive(Deserialize)]
        struct Row {
            #[serde(default)]
            index: usize,
            embedding: Vec<f32>,
        }
        let url = format!("{}/embeddings", endpoint.base_url.trim_end_matches('/')).parse().map_err(download::cause)?;
        let request = self.setup.models.http.client(&url).await.map_err(download::cause)?.post(url);
        let request = endpoint.api_key.iter().fold(request, |request, key| request.bearer_auth(key));
        let request = request.json(&json!({"model": endpoint.model, "input": texts, "encoding_format": "float"}));
        let (mut response, mut body) = (request.send().await.map_err(download::cause)?, Vec::new());
        while body.len() < MAX_REPLY_BYTES
            && let Some(chunk) = response.chunk().await.map_err(download::cause)?
        {
            body.extend(chunk);
        }
        let answer = serde_json::from_slice(&body).ok().filter(|answer: &Answer| answer.data.len() == texts.len());
        let unexpected =
            || format!("it answered {}: {}", response.status(), clip::head(&String::from_utf8_lossy(&body), 300));
        let mut rows = answer.ok_or_else(unexpected)?.data;
        rows.sort_by_key(|row| row.index);
        Ok(rows.into_iter().map(|row| row.embedding).collect())
    }
}

fn name_of(embedding: &Embedding) -> String {
    match embedding {
        Embedding::Local => LOCAL_MODEL.name.into(),
        Embedding::Endpoint(endpoint) => endpoint.model.clone(),
    }
}

/// Carries out an embedding job. Each batch is made under the config of its moment.
pub async fn fill(workers: &crate::workers::Workers, job: Job) -> Result<(), StoreError> {
    let setup = workers.current.get();
    let Some(user) = setup.store.claim_job::<UserId>(job.clone()).await? else { return Ok(()) };
    let vectors = || Vectors { setup: workers.current.get(), store: setup.store.for_user(user.clone()) };
    let problem = loop {
        match vectors().fill_some().await {
            Ok(true) => *setup.memory.problem.lock() = None,
            end => break end.err(),
        }
    };
    setup.memory.problem.lock().clone_from(&problem);
    let Some(problem) = problem else { return setup.store.finish_job(job).await };
    tracing::warn!("vectors will be tried again in a minute: {problem}");
    setup.store.defer_job(job, Timestamp::now() + RETRY_AFTER, serde_json::to_string(&user)?).await
}
