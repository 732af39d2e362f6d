//! Tells a client's URL that a run has ended, under the same address rule as the agent's fetches.
//! A delivery that fails is tried again, later each time, and outlives a restart.

use std::time::{Duration, SystemTime};

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sika_browse::Url;
use sika_browse::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use sika_core::RunId;
use sika_store::{Job, RunRecord, Store, StoreError};

use crate::HarnessError;
use crate::setup::Setup;

const WAIT: Duration = Duration::from_secs(30);
/// With waits of 1, 4, 16 seconds and so on, the last comes after about an hour and a half.
const MAX_ATTEMPTS: u32 = 8;

pub type Report = fn(Store, RunRecord) -> BoxFuture<'static, Result<Value, StoreError>>;

#[derive(Serialize, Deserialize)]
struct Order {
    url: String,
    run: RunId,
    failures: u32,
}

pub fn order(url: String, run: &RunId) -> String {
    serde_json::to_string(&Order { url, run: run.clone(), failures: 0 }).unwrap_or_default()
}

pub async fn check(setup: &Setup, url: &str) -> Result<(), HarnessError> {
    let refused = |problem: &dyn std::fmt::Display| HarnessError::Invalid(format!("`webhook`: {problem}"));
    setup.http.check(&Url::parse(url).map_err(|error| refused(&error))?).await.map_err(|error| refused(&error))
}

pub async fn deliver(setup: &Setup, job: Job, report: Report) -> Result<(), StoreError> {
    let store = &setup.store;
    let Some(mut order) = store.claim_job::<Order>(job.clone()).await? else { return Ok(()) };
    let body = match async { report(store.clone(), store.run(&order.run).await?).await }.await {
        Err(StoreError::NoRun(_) | StoreError::NoThread(_)) => return store.finish_job(job).await,
        body => body?,
    };
    let Err(problem) = post(setup, &order.url, &body).await else { return store.finish_job(job).await };
    let due = SystemTime::now() + Duration::from_secs(4u64.pow(order.failures));
    order.failures += 1;
    tracing::warn!("the webhook of run {} failed, attempt {} of {MAX_ATTEMPTS}: {problem}", order.run, order.failures);
    if order.failures == MAX_ATTEMPTS {
        return store.finish_job(job).await;
    }
    store.defer_job(job, due.try_into().unwrap_or_default(), serde_json::to_string(&order)?).await
}

async fn post(setup: &Setup, url: &str, body: &Value) -> Result<(), String> {
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    let url = Url::parse(url).map_err(|error| error.to_string())?;
    match setup.http.post(&url, headers, body.to_string().into(), WAIT).await.map_err(|error| error.to_string())?.status
    {
        200..300 => Ok(()),
        status => Err(format!("it answered {status}")),
    }
}
