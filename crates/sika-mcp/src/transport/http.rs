//! Requests to a remote server, each with the user's current token.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{Client, Url, redirect};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{StreamableHttpClient, StreamableHttpClientTransportConfig};
use rmcp::transport::streamable_http_client::{
    StreamableHttpError, StreamableHttpPostResponse, StreamableHttpResponseLimits,
};
use sse_stream::Sse;

use super::MAX_MESSAGE_BYTES;
use crate::config::web_address;
use crate::oauth::Tokens;
use crate::{Host, McpError, ServerConfig};

const MAX_REDIRECTS: usize = 5;

pub(super) type Failure = StreamableHttpError<reqwest::Error>;
pub(super) type SseStream = BoxStream<'static, Result<Sse, sse_stream::Error>>;
type Headers = HashMap<HeaderName, HeaderValue>;

/// Follows redirects only within one origin, such as from `/mcp` to `/mcp/`, since requests hold secrets.
pub(crate) fn client(host: &dyn Host, url: &Url) -> Result<Client, McpError> {
    let origin = url.origin();
    let within_origin = redirect::Policy::custom(move |attempt| {
        let is_near = attempt.url().origin() == origin && attempt.previous().len() <= MAX_REDIRECTS;
        if is_near { attempt.follow() } else { attempt.error("it redirects elsewhere; put the new address in `url`") }
    });
    let builder = host.http(url).redirect(within_origin).tcp_keepalive(Duration::from_secs(30));
    builder.build().map_err(|error| McpError::caused("no HTTP client can be made", &error))
}

#[derive(Clone)]
pub(crate) struct Remote {
    pub(super) url: Url,
    pub(super) headers: Headers,
    client: Client,
    tokens: Tokens,
}

impl Remote {
    pub fn new(config: &ServerConfig, client: Client, tokens: Tokens) -> Result<Self, McpError> {
        // A secret that was pasted, or read from a file, often ends in a newline.
        let header = |(name, value): (&String, &String)| {
            let header = HeaderName::try_from(name.trim()).ok().zip(HeaderValue::try_from(value.trim()).ok());
            let (name, mut value) =
                header.ok_or_else(|| format!("the header `{name}` holds a character that HTTP forbids"))?;
            value.set_sensitive(true);
            Ok((name, value))
        };
        let headers = config.headers.iter().map(header).collect::<Result<_, String>>()?;
        Ok(Self { url: web_address("url", &config.url)?, headers, client, tokens })
    }

    pub(super) fn settings(&self) -> StreamableHttpClientTransportConfig {
        let mut retries = ExponentialBackoff::default();
        retries.max_times = Some(4);
        let mut settings = StreamableHttpClientTransportConfig::with_uri(self.url.as_str());
        settings.retry_config = Arc::new(retries);
        settings.custom_headers(self.headers.clone())
    }

    /// Sends once more, with a new token, if the server refuses the one at hand.
    async fn authorized<T, Sent: Future<Output = Result<T, Failure>>>(
        &self,
        headers: Headers,
        send: impl Fn(Headers) -> Sent,
    ) -> Result<T, Failure> {
        let token = async |refused| {
            self.tokens.header(refused).await.map_err(|error| Failure::Io(std::io::Error::other(error)))
        };
        let with = |token: &Option<HeaderValue>| {
            let token = token.clone().map(|token| (reqwest::header::AUTHORIZATION, token));
            headers.clone().into_iter().chain(token).collect()
        };
        let first = token(None).await?;
        match send(with(&first)).await {
            Err(refusal @ Failure::AuthRequired(_)) if first.is_some() => match token(first).await? {
                None => Err(refusal),
                second => send(with(&second)).await,
            },
            sent => sent,
        }
    }
}

impl StreamableHttpClient for Remote {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        let mut limits = StreamableHttpResponseLimits::default();
        (limits.max_sse_event_size, limits.max_json_response_size) = (MAX_MESSAGE_BYTES, MAX_MESSAGE_BYTES);
        let post = |headers| {
            let (uri, message, session) = (uri.clone(), message.clone(), session.clone());
            self.client.post_message_with_response_limits(uri, message, session, None, headers, limits)
        };
        self.authorized(headers, post).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Failure> {
        self.authorized(headers, |headers| self.client.delete_session(uri.clone(), session.clone(), None, headers))
            .await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<SseStream, Failure> {
        let get = |headers| {
            let (uri, session, last_event) = (uri.clone(), session.clone(), last_event.clone());
            self.client.get_stream_with_max_sse_event_size(uri, session, last_event, None, headers, MAX_MESSAGE_BYTES)
        };
        self.authorized(headers, get).await
    }
}

/// A transport's failure in plain words, and without the address, which may hold a key.
pub(crate) fn explain(error: &(dyn Error + 'static)) -> McpError {
    const UNREACHABLE: &str = "it cannot be reached";
    match error.downcast_ref::<Failure>() {
        Some(failure) if let Some(challenge) = failure.auth_challenge() => McpError::SignIn(challenge.into()),
        Some(Failure::Io(error)) if let Some(own) = error.get_ref() => McpError::caused(UNREACHABLE, own),
        Some(Failure::Client(error)) if let Some(status) = error.status() => {
            format!("it answered HTTP {status}").into()
        }
        Some(Failure::Client(error)) if let Some(cause) = error.source() => McpError::caused(UNREACHABLE, cause),
        Some(Failure::UnexpectedServerResponse(answer)) => {
            format!("it answered {:.300}", answer.trim_end_matches([':', ' '])).into()
        }
        Some(Failure::UnexpectedContentType(_) | Failure::ServerDoesNotSupportSse) => {
            "its address does not answer like an MCP server; check `url` and `type`".into()
        }
        _ if error.is::<std::io::Error>() => "it ended before it answered".into(),
        _ => McpError::caused(UNREACHABLE, error),
    }
}
