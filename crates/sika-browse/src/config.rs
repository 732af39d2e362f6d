//! The `web` section of the config. `docs/web.md` explains it.

use std::num::NonZero;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Job, Provider};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WebConfig {
    pub search: Vec<ProviderEntry>,
    pub images: Vec<ProviderEntry>,
    pub fetch: Vec<ProviderEntry>,
    pub cache_ttl_seconds: u64,
    /// Hosts and networks that may be reached although they are not public.
    pub allow_private_hosts: Vec<String>,
    /// Takes the place of the system's proxy. Empty means none.
    pub proxy: Option<String>,
    /// Hosts that bypass `proxy`, between commas.
    pub no_proxy: Option<String>,
}

impl Default for WebConfig {
    fn default() -> Self {
        Self {
            search: Vec::new(),
            images: Vec::new(),
            fetch: Vec::new(),
            cache_ttl_seconds: 900,
            allow_private_hosts: Vec::new(),
            proxy: None,
            no_proxy: None,
        }
    }
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct ProviderEntry {
    pub provider: Provider,
    /// Searched only when another has failed.
    #[serde(default)]
    pub fallback: bool,
    pub api_key: Option<String>,
    pub base_url: Option<String>,
    /// In seconds.
    pub timeout: Option<NonZero<u32>>,
    pub requests_per_minute: Option<NonZero<u32>>,
    pub max_results: Option<NonZero<usize>>,
    pub contents_max_characters: Option<usize>,
    pub region: Option<String>,
    pub language: Option<String>,
    pub safesearch: Option<SafeSearch>,
    pub search_type: Option<String>,
}

/// Leaves out the key.
impl std::fmt::Debug for ProviderEntry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ProviderEntry").field("provider", &self.provider).finish_non_exhaustive()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SafeSearch {
    Off,
    Moderate,
    #[serde(alias = "on")]
    Strict,
}

impl WebConfig {
    /// Fills in the proxy from the usual variables, which `.env` may hold as well as the environment.
    pub fn read_proxy_variables(&mut self, env: &dyn Fn(&str) -> Option<String>) {
        let read = |name: &str| env(name).or_else(|| env(&name.to_lowercase()));
        let mut proxies = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"].into_iter().filter_map(read);
        self.proxy = self.proxy.take().or_else(|| proxies.find(|address| crate::http::proxy(address).is_some()));
        self.no_proxy = self.no_proxy.take().or_else(|| read("NO_PROXY"));
    }

    /// The providers for a job: those listed, or else its defaults.
    pub(crate) fn entries(&self, job: Job) -> Vec<ProviderEntry> {
        let (listed, usual) = match job {
            Job::Search => (self.search.clone(), Provider::Duckduckgo),
            Job::Images if self.images.is_empty() => {
                (self.search.iter().filter(|entry| entry.provider.does(job)).cloned().collect(), Provider::Duckduckgo)
            }
            Job::Images => (self.images.clone(), Provider::Duckduckgo),
            Job::Fetch => (self.fetch.clone(), Provider::Direct),
        };
        if listed.is_empty() { vec![ProviderEntry { provider: usual, ..ProviderEntry::default() }] } else { listed }
    }
}
