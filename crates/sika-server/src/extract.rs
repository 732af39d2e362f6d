//! Reading requests, with limits and with errors that name the cause.

use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_LENGTH;
use axum::http::request::Parts;
use futures::StreamExt;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::error::{ApiError, Result};

const MAX_JSON_BYTES: usize = 20 << 20;
/// How long a client may fall silent in the middle of a body.
const BODY_IDLE: Duration = Duration::from_secs(60);

/// A JSON body. An empty one reads as `{}`, and a null field as one left out.
pub struct Body<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let too_large = || ApiError::too_large(format!("a JSON body has at most {} MiB", MAX_JSON_BYTES >> 20));
        let declared =
            request.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
        let (mut chunks, mut bytes, mut seen) = (request.into_body().into_data_stream(), Vec::new(), 0);
        while let Some(chunk) = patiently(chunks.next()).await? {
            let chunk = chunk.map_err(|_| ApiError::bad_request("the body broke off"))?;
            seen += chunk.len();
            // Reading on a little lets a client that is still sending hear the refusal.
            match seen.max(declared.unwrap_or(0)) {
                ..=MAX_JSON_BYTES => bytes.extend(chunk),
                size if size > 4 * MAX_JSON_BYTES => return Err(too_large()),
                _ => {}
            }
        }
        if seen > MAX_JSON_BYTES {
            return Err(too_large());
        }
        let mut fields: Map<String, Value> = match bytes.trim_ascii() {
            [] => Map::new(),
            json => serde_json::from_slice(json)
                .map_err(|error| ApiError::unprocessable(format!("the body is not a JSON object: {error}")))?,
        };
        fields.retain(|_, value| !value.is_null());
        typed(fields.into()).map(Self)
    }
}

pub fn typed<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let cause: String = error.inner().to_string().chars().take(300).collect();
        ApiError::unprocessable(format!("`{}`: {cause}", error.path()))
    })
}

/// Waits for the next piece of a request's body.
pub async fn patiently<T>(next: impl Future<Output = T>) -> Result<T> {
    let silent =
        |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, format!("nothing was sent for {} s", BODY_IDLE.as_secs()));
    tokio::time::timeout(BODY_IDLE, next).await.map_err(silent)
}

pub struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|rejection| ApiError::unprocessable(rejection.body_text()))
    }
}

/// The query's pairs, in order. Clients repeat keys, and spell flags in more than one way.
pub struct Query(Vec<(String, String)>);

impl<S: Send + Sync> FromRequestParts<S> for Query {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|rejection| ApiError::unprocessable(rejection.body_text()))
    }
}

impl Query {
    pub fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(name, value)| name == key && !value.is_empty()).map(|(_, value)| value.as_str())
    }

    pub fn flag(&self, key: &str) -> bool {
        self.all(key).any(|value| value == "1" || value.eq_ignore_ascii_case("true"))
    }

    pub fn number(&self, key: &str) -> Result<Option<u32>> {
        let number = self.all(key).next().map(str::parse).transpose();
        number.map_err(|_| ApiError::unprocessable(format!("`{key}` must be a whole number")))
    }

    /// Refuses parameters that would otherwise be ignored.
    pub fn refuse(&self, keys: &[&str]) -> Result<()> {
        match keys.iter().find(|key| self.all(key).next().is_some()) {
            Some(key) => Err(ApiError::unprocessable(format!("`{key}` is not supported"))),
            None => Ok(()),
        }
    }
}
