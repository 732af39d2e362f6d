//! Closes the API to whoever lacks the key.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use subtle::ConstantTimeEq;
use uuid::Uuid;

use crate::error::ApiError;

#[derive(Clone)]
pub struct ApiKey(Arc<str>);

impl ApiKey {
    /// `None` for a blank key, which would let in a request that sends none.
    pub fn new(key: &str) -> Option<Self> {
        Some(key.trim()).filter(|key| !key.is_empty()).map(|key| Self(key.into()))
    }

    /// The key in `file`, which is made on first use and readable by its owner alone.
    pub fn stored_in(file: &Path) -> io::Result<Self> {
        if !file.exists() {
            let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(Path::new(".")))?;
            writeln!(draft, "sika-{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())?;
            draft.as_file().sync_all()?;
            // If another server got there first, its key is the one.
            let _ = draft.persist_noclobber(file);
        }
        Self::new(&std::fs::read_to_string(file)?)
            .ok_or_else(|| io::Error::other("it is empty; delete it to get a new key"))
    }

    fn opens(&self, offered: &str) -> bool {
        self.0.as_bytes().ct_eq(offered.trim().as_bytes()).into()
    }
}

pub async fn require_key(State(key): State<ApiKey>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let bearer = header(AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
    let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token);
    if [header("x-api-key"), bearer].into_iter().flatten().any(|offered| key.opens(offered)) {
        return next.run(request).await;
    }
    let detail =
        json!({"code": "not_authenticated", "message": "send the API key as `x-api-key` or as a Bearer token"});
    ([(WWW_AUTHENTICATE, "Bearer")], ApiError::new(StatusCode::UNAUTHORIZED, detail)).into_response()
}
