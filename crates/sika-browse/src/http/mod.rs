//! The HTTP client for addresses that a model or a client chose. Every request, redirect and
//! resolved address passes the address rule, and every wait and body has a limit.

mod routes;
mod rule;

use std::error::Error;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{ACCEPT_ENCODING, CONTENT_ENCODING, HeaderMap, HeaderName, HeaderValue, LOCATION};
use reqwest::{Method, Response};
use url::Url;

use crate::WebConfig;
pub(crate) use routes::proxy;
use routes::{Route, Routes};
pub use rule::AddressRule;
pub(crate) use rule::host_name;

const MAX_REDIRECTS: usize = 10;
const MAX_BODY_BYTES: usize = 50 << 20;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum HttpError {
    #[error("only http and https addresses can be reached, not `{0}:`")]
    Scheme(String),
    #[error("{0} is a private or local address; to allow it, add it to `web.allow_private_hosts` in the config")]
    Private(String),
    #[error("the host name {0} was not found")]
    UnknownHost(String),
    #[error("{0} did not answer in time")]
    TimedOut(String),
    #[error("{0} redirects more than {MAX_REDIRECTS} times")]
    Redirects(String),
    #[error("the reply of {0} is larger than the limit of {limit} MiB", limit = MAX_BODY_BYTES >> 20)]
    TooLarge(String),
    #[error("the connection to {host} failed: {cause}")]
    Connection { host: String, cause: String },
}

#[derive(Debug)]
pub struct Reply {
    /// Where the reply came from, after any redirects.
    pub url: Url,
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn header(&self, name: HeaderName) -> Option<&str> {
        std::str::from_utf8(self.headers.get(name)?.as_bytes()).ok()
    }
}

/// Cheap to make and to clone. Clones share their connections.
#[derive(Clone)]
pub struct Http(Arc<Routes>);

impl Http {
    pub fn new(config: &WebConfig) -> Result<Self, String> {
        Ok(Self(Arc::new(Routes::new(config)?)))
    }

    /// Refuses early what a request would refuse. A name that does not resolve now passes.
    pub async fn check(&self, url: &Url) -> Result<(), HttpError> {
        self.0.check(url).await
    }

    /// Follows redirects, with the same headers, so these must hold no secret.
    pub async fn get(&self, url: &Url, headers: HeaderMap, wait: Duration) -> Result<Reply, HttpError> {
        within(wait, url, async {
            let mut next = url.clone();
            for _ in 0..=MAX_REDIRECTS {
                let reply = self.exchange(self.0.guarded(&next).await?, &next, headers.clone(), None).await?;
                match (reply.status, reply.header(LOCATION).and_then(|location| next.join(location).ok())) {
                    (301..=303 | 307 | 308, Some(target)) => next = target,
                    _ => return Ok(reply),
                }
            }
            Err(HttpError::Redirects(host_name(url).into()))
        })
        .await
    }

    /// A redirect is returned, not followed: the body was meant for this address alone.
    pub async fn post(&self, url: &Url, headers: HeaderMap, body: Vec<u8>, wait: Duration) -> Result<Reply, HttpError> {
        within(wait, url, async { self.exchange(self.0.guarded(url).await?, url, headers, Some(body)).await }).await
    }

    /// A request to an address that the config gives, which may be private. It follows no redirect,
    /// since the headers hold a key.
    pub(crate) async fn send_configured(
        &self,
        url: &Url,
        headers: HeaderMap,
        body: Option<Vec<u8>>,
        wait: Duration,
    ) -> Result<Reply, HttpError> {
        within(wait, url, self.exchange(self.0.configured(url), url, headers, body)).await
    }

    /// A client of the caller's own for an address that the config gives, through the proxy if one applies.
    pub fn client_for_configured(&self, url: &Url) -> reqwest::ClientBuilder {
        self.0.builder(self.0.configured(url), url.scheme() == "https")
    }

    /// Whether a URL is for this machine alone to read, and so is not shown to a service.
    pub(crate) fn is_internal(&self, url: &Url) -> bool {
        self.0.rule.names(url) || rule::looks_private(url) || url.password().is_some()
    }

    async fn exchange(
        &self,
        route: Route,
        url: &Url,
        mut headers: HeaderMap,
        body: Option<Vec<u8>>,
    ) -> Result<Reply, HttpError> {
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        let client = self.0.client(route, url).await.map_err(|error| explain(url, &error))?;
        let request = match body {
            Some(body) => client.request(Method::POST, url.clone()).body(body),
            None => client.get(url.clone()),
        };
        let response = request.headers(headers).send().await.map_err(|error| explain(url, &error))?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let mut reply = Reply { url: url.clone(), status, headers, body: read(url, response).await? };
        if !reply.body.is_empty() && reply.header(CONTENT_ENCODING).is_some_and(|coding| coding.contains("gzip")) {
            reply.body = unzip(url, &reply.body)?;
        }
        Ok(reply)
    }
}

async fn within(
    wait: Duration,
    url: &Url,
    work: impl Future<Output = Result<Reply, HttpError>>,
) -> Result<Reply, HttpError> {
    tokio::time::timeout(wait, work).await.map_err(|_| HttpError::TimedOut(host_name(url).into()))?
}

async fn read(url: &Url, mut response: Response) -> Result<Vec<u8>, HttpError> {
    refuse_large(url, response.content_length().unwrap_or_default() as usize)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| explain(url, &error))? {
        refuse_large(url, body.len() + chunk.len())?;
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

// reqwest's own gzip feature would also turn compression on for the models' streams.
fn unzip(url: &Url, zipped: &[u8]) -> Result<Vec<u8>, HttpError> {
    let mut body = Vec::new();
    let mut decoder = flate2::read::GzDecoder::new(zipped).take(MAX_BODY_BYTES as u64 + 1);
    decoder.read_to_end(&mut body).map_err(|error| explain(url, &error))?;
    refuse_large(url, body.len()).map(|()| body)
}

fn refuse_large(url: &Url, bytes: usize) -> Result<(), HttpError> {
    if bytes > MAX_BODY_BYTES { Err(HttpError::TooLarge(host_name(url).into())) } else { Ok(()) }
}

/// The innermost cause is the one that a person can act on, and it never quotes the URL.
fn explain(url: &Url, error: &(dyn Error + 'static)) -> HttpError {
    let cause = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    let other = || HttpError::Connection { host: host_name(url).into(), cause: cause.to_string() };
    cause.downcast_ref().cloned().unwrap_or_else(other)
}
