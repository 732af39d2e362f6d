//! The web, as an agent reaches it: `web_search`, `image_search`, `web_fetch`, and the HTTP client
//! that keeps them to public addresses. Nothing connects until a tool is called.

mod cache;
mod config;
mod fetch;
mod http;
mod pace;
mod provider;
mod search;
mod service;
mod text;

use std::sync::Arc;
use std::time::Duration;

use sika_core::{Tool, TypedTool};

pub use config::{ProviderEntry, SafeSearch, WebConfig};
pub use fetch::KeepText;
pub use http::{AddressRule, Http, HttpError, Reply};
pub use provider::{Job, Provider};
pub use reqwest::header;
pub use url::Url;

/// The three web tools. `env` gives the keys that the config leaves out.
pub fn web_tools(
    config: &WebConfig,
    env: &dyn Fn(&str) -> Option<String>,
    keep: KeepText,
) -> Result<Vec<Arc<dyn Tool>>, String> {
    let http = Http::new(config)?;
    let mut services = service::Services::new(http.clone(), env);
    let mut services_for = |job| services.for_job(job, config.entries(job));
    let ttl = Duration::from_secs(config.cache_ttl_seconds);
    Ok(vec![
        search::WebSearch(search::Searcher::new(services_for(Job::Search)?, ttl)).into_tool(),
        search::ImageSearch(search::Searcher::new(services_for(Job::Images)?, ttl)).into_tool(),
        fetch::WebFetch::new(http, services_for(Job::Fetch)?, ttl, keep).into_tool(),
    ])
}
