//! One configured provider: its address, key and pace, and what its refusals mean.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, REFERER, RETRY_AFTER};
use serde_json::Value;
use url::Url;

use crate::pace::{Pace, Rate};
use crate::text::excerpt;
use crate::{Http, HttpError, Job, Provider, ProviderEntry, Reply};

const USUAL_TIMEOUT_SECONDS: u32 = 30;
/// For a provider that refuses without saying for how long.
const USUAL_REST: Duration = Duration::from_secs(60);
const MAX_CAUSE_CHARS: usize = 300;
/// Where the providers put the words of an error.
const CAUSES: [&str; 6] = ["/detail/error", "/error/detail", "/readableMessage", "/message", "/error", "/detail"];

/// Why a provider gave no answer. Each follows its name and a colon.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("needs a key: set {0}, or `api_key` in the config")]
    NoKey(&'static str),
    #[error("rate limit reached; try again in {} s", .0.as_secs_f32().ceil())]
    RateLimited(Duration),
    #[error("the request was blocked: a bot check or an error page came back")]
    Blocked,
    #[error("answered in a form that Sika does not know")]
    Unreadable,
    #[error("there is no such page (HTTP {0})")]
    Missing(u16),
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error("{0}")]
    Other(String),
}

pub struct Service {
    pub entry: ProviderEntry,
    pub http: Http,
    /// Without a final slash. Empty for Sika's own fetch.
    base: String,
    key: Option<String>,
    headers: HeaderMap,
    pace: Arc<Pace>,
}

/// Makes services. Those with one provider and key share a pace, as they share a quota.
pub struct Services<'a> {
    http: Http,
    env: &'a dyn Fn(&str) -> Option<String>,
    paces: HashMap<(Provider, Option<String>, Option<String>), Arc<Pace>>,
}

impl<'a> Services<'a> {
    pub fn new(http: Http, env: &'a dyn Fn(&str) -> Option<String>) -> Self {
        Self { http, env, paces: HashMap::new() }
    }

    pub fn for_job(&mut self, job: Job, entries: Vec<ProviderEntry>) -> Result<Vec<Service>, String> {
        let make = |entry: ProviderEntry| {
            let name = entry.provider.name();
            self.make(job, entry).map_err(|problem| format!("`web.{}` names {name}, {problem}", job.key()))
        };
        entries.into_iter().map(make).collect()
    }

    fn make(&mut self, job: Job, entry: ProviderEntry) -> Result<Service, String> {
        let provider = entry.provider;
        if !provider.does(job) {
            return Err(format!("which has no {}", job.tool()));
        }
        let base = entry.base_url.as_deref().or(provider.base_url(job));
        if base.is_some_and(|base| !Url::parse(base).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))) {
            return Err("whose `base_url` must be an address that starts with http:// or https://".into());
        }
        let (base, mut headers, mut key) =
            (base.unwrap_or_default().trim_end_matches('/').to_owned(), HeaderMap::new(), None);
        if let Some(usage) = provider.key_use() {
            let given = [entry.api_key.clone(), (self.env)(usage.variable)].into_iter().flatten();
            key = given.map(|key| key.trim().to_owned()).find(|key| !key.is_empty());
            if let Some(key) = &key {
                let scheme = if usage.header == "authorization" { "Bearer " } else { "" };
                let value = format!("{scheme}{key}").parse().map_err(|_| "whose key has a line break in it")?;
                headers.insert(usage.header, value);
            }
        }
        if provider == Provider::Duckduckgo {
            headers.extend(format!("{base}/").parse().map(|page| (REFERER, page)));
        }
        let evenly = |count: std::num::NonZero<u32>| Rate { requests: 1, per: Duration::from_secs(60) / count.get() };
        let rate = entry.requests_per_minute.map_or(provider.rate(key.is_some()), evenly);
        let account = (provider, entry.base_url.clone(), key.clone());
        let pace = self.paces.entry(account).or_insert_with(|| Arc::new(Pace::new(rate))).clone();
        Ok(Service { entry, http: self.http.clone(), base, key, headers, pace })
    }
}

impl Service {
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.entry.timeout.map_or(USUAL_TIMEOUT_SECONDS, u32::from).into())
    }

    /// A failure in words, with the provider's name and without its key.
    pub fn explain(&self, failure: &Failure) -> String {
        let words = format!("{}: {failure}", self.entry.provider.name());
        self.key.iter().fold(words, |words, key| words.replace(key, "[key]"))
    }

    pub async fn get(&self, path: &str, query: &str, accept: &'static str) -> Result<Reply, Failure> {
        self.send(&format!("{path}?{query}"), accept, None).await
    }

    pub async fn get_json(&self, path: &str, query: &str) -> Result<Value, Failure> {
        self.json(&self.get(path, query, "application/json").await?)
    }

    pub async fn post_form(&self, path: &str, form: String) -> Result<Reply, Failure> {
        self.send(path, "text/html", Some(("application/x-www-form-urlencoded", form))).await
    }

    /// Fields that are null are left out.
    pub async fn post_json(&self, path: &str, mut body: Value) -> Result<Value, Failure> {
        body.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        self.json(&self.send(path, "application/json", Some(("application/json", body.to_string()))).await?)
    }

    /// Leaves the provider alone for a while, since more requests would prolong the block.
    pub fn blocked(&self) -> Failure {
        self.pace.rest(USUAL_REST);
        Failure::Blocked
    }

    fn json(&self, reply: &Reply) -> Result<Value, Failure> {
        serde_json::from_slice(&reply.body)
            .map_err(|_| if is_page(reply) { self.blocked() } else { Failure::Unreadable })
    }

    /// Tries a second time if the provider asks for only a short wait.
    async fn send(
        &self,
        path: &str,
        accept: &'static str,
        body: Option<(&'static str, String)>,
    ) -> Result<Reply, Failure> {
        // Jina works without a key, and so may a service that the user hosts.
        let needs_key = self.entry.provider != Provider::Jina && self.entry.base_url.is_none() && self.key.is_none();
        if let Some(usage) = self.entry.provider.key_use().filter(|_| needs_key) {
            return Err(Failure::NoKey(usage.variable));
        }
        let url = Url::parse(&format!("{}{path}", self.base)).map_err(|error| Failure::Other(error.to_string()))?;
        let mut headers = self.headers.clone();
        headers.insert(ACCEPT, HeaderValue::from_static(accept));
        headers.extend(body.as_ref().map(|(kind, _)| (CONTENT_TYPE, HeaderValue::from_static(kind))));
        let mut rest = Duration::ZERO;
        for _ in 0..2 {
            self.pace.turn().await.map_err(Failure::RateLimited)?;
            let body = body.as_ref().map(|(_, body)| body.clone().into_bytes());
            let reply = self.http.send_configured(&url, headers.clone(), body, self.timeout()).await?;
            rest = match (reply.status, asked_rest(&reply)) {
                (200..=299, _) => return Ok(reply),
                (429, rest) => rest.unwrap_or(USUAL_REST),
                (503, Some(rest)) => rest,
                _ => return Err(self.refusal(&reply)),
            };
            self.pace.rest(rest);
        }
        Err(Failure::RateLimited(rest))
    }

    fn refusal(&self, reply: &Reply) -> Failure {
        let (provider, status) = (self.entry.provider, reply.status);
        let advice = match status {
            403 if provider == Provider::Searxng => "; add `json` to `search.formats` in its settings.yml",
            403 | 418 if is_page(reply) || provider == Provider::Duckduckgo => return self.blocked(),
            401 if provider.key_use().is_some() => "; check `api_key`",
            // The others also answer so for a site that they will not read.
            403 if provider == Provider::Serper => "; check `api_key`",
            402 | 432 | 433 => "; check the plan's quota",
            300..=399 | 404 | 405 if self.entry.base_url.is_some() => "; check `base_url`",
            _ => "",
        };
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let cause = CAUSES.iter().find_map(|place| body.pointer(place)?.as_str());
        let cause = cause.map_or(String::new(), |cause| format!(": {}", excerpt(cause, MAX_CAUSE_CHARS)));
        Failure::Other(format!("answered HTTP {status}{cause}{advice}"))
    }
}

fn is_page(reply: &Reply) -> bool {
    reply.body.trim_ascii_start().starts_with(b"<")
}

/// How long a refusal says to wait.
pub fn asked_rest(reply: &Reply) -> Option<Duration> {
    let seconds = |text: &str| text.trim().parse().ok().map(Duration::from_secs);
    if let Some(after) = reply.header(RETRY_AFTER) {
        let until =
            || Some(httpdate::parse_http_date(after).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
        return seconds(after).or_else(until);
    }
    // Brave lists its windows, such as the second and the month. One with a limit of 0 has no limit.
    let list = |name| Some(reply.header(HeaderName::from_static(name))?.split(',').map(str::trim));
    let windows = list("x-ratelimit-limit")?.zip(list("x-ratelimit-remaining")?).zip(list("x-ratelimit-reset")?);
    windows.filter(|((limit, left), _)| *limit != "0" && *left == "0").filter_map(|(_, reset)| seconds(reset)).max()
}
