//! The fake server's authorization server. A token starts with its holder's name, and a refresh
//! token is good for one use. `/authorize` signs in whoever its `login` names.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::json;

use super::{Shared, header};

type Fields = Query<HashMap<String, String>>;

#[derive(Default)]
pub(super) struct Tokens {
    pub access: HashSet<String>,
    spent: HashSet<String>,
}

pub(super) fn routes() -> Router<Arc<Shared>> {
    let resource = async |State(shared): State<Arc<Shared>>| {
        Json(json!({"resource": format!("{}/mcp", shared.origin), "authorization_servers": [shared.origin]}))
    };
    let server = async |State(shared): State<Arc<Shared>>| {
        let at = |path| format!("{}/{path}", shared.origin);
        Json(json!({
            "issuer": shared.origin,
            "authorization_endpoint": at("authorize"),
            "token_endpoint": at("token"),
            "registration_endpoint": at("register"),
            "code_challenge_methods_supported": ["S256"],
        }))
    };
    let authorize = async |Query(query): Fields| {
        Redirect::to(&format!("{}?code={}&state={}", query["redirect_uri"], query["login"], query["state"]))
    };
    (Router::new().route("/.well-known/oauth-protected-resource/mcp", get(resource)))
        .route("/.well-known/oauth-authorization-server", get(server))
        .route("/register", post(async || Json(json!({"client_id": "registered", "redirect_uris": []}))))
        .route("/authorize", get(authorize))
        .route("/token", post(token))
}

pub(super) fn refusal(shared: &Shared, headers: &HeaderMap) -> Option<Response> {
    let is_known = shared.tokens.lock().access.contains(header(headers, "authorization"));
    let challenge = format!("Bearer resource_metadata=\"{}/.well-known/oauth-protected-resource/mcp\"", shared.origin);
    (shared.settings.needs_token && !is_known)
        .then(|| (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response())
}

async fn token(State(shared): State<Arc<Shared>>, body: String) -> Response {
    let Query(form) = Fields::try_from_uri(&format!("/?{body}").parse().expect("a form is a query")).expect("a form");
    let (mut tokens, field) = (shared.tokens.lock(), |name: &str| form.get(name).map_or("", String::as_str));
    let holder = match field("grant_type") {
        "authorization_code" if !field("code_verifier").is_empty() => field("code"),
        "client_credentials" if field("client_secret") == "the-right-secret" => field("client_id"),
        "refresh_token" if tokens.spent.insert(field("refresh_token").into()) => field("refresh_token"),
        _ => {
            return (StatusCode::BAD_REQUEST, Json(json!({"error": "invalid_grant", "error_description": body})))
                .into_response();
        }
    };
    let [access, refresh] =
        [(); 2].map(|()| format!("{}.{}", holder.split('.').next().unwrap_or(holder), fastrand::u64(..)));
    tokens.access.insert(format!("Bearer {access}"));
    Json(json!({"access_token": access, "token_type": "bearer", "expires_in": 3600, "refresh_token": refresh}))
        .into_response()
}
