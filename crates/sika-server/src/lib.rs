//! The HTTP API: DeerFlow's Gateway and the LangGraph Server API, under `/api` and `/api/langgraph`.
//! Their JSON shapes live in [`shapes`] and nowhere else.

mod auth;
mod error;
mod extract;
mod routes;
mod shapes;
mod stream;

use std::io;

use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Json, Router, middleware};
use serde_json::json;
use sika_harness::Harness;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use auth::ApiKey;
use error::ApiError;

#[derive(Clone)]
struct App {
    harness: Harness,
    /// Set when the server stops, so that the streams it drops are not taken for clients leaving.
    closing: CancellationToken,
}

/// Serves until `stop` ends. Runs are left where they stand, for the next start to resume.
pub async fn serve(
    listener: TcpListener,
    harness: Harness,
    key: ApiKey,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let app = App { harness, closing: CancellationToken::new() };
    let router = Router::new()
        .nest("/api", routes::all())
        .nest("/api/langgraph", routes::all())
        .fallback(async || ApiError::not_found("there is no such route"))
        .layer(middleware::from_fn_with_state(key, auth::require_key))
        .route("/health", get(async || Json(json!({"status": "healthy", "service": "sika"}))))
        .with_state(app.clone());
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    let served = tokio::select! {
        served = axum::serve(listener, router.into_make_service()).into_future() => served,
        () = stop => Ok(()),
    };
    app.closing.cancel();
    app.harness.shut_down().await;
    served
}
