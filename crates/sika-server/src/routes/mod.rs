//! The routes, relative to `/api`.

mod artifacts;
mod runs;
mod threads;
mod uploads;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::{delete, get, post};

use crate::App;

pub fn all() -> Router<App> {
    Router::new()
        .route("/threads", post(threads::create))
        .route("/threads/search", post(threads::search))
        .route("/threads/{thread}", get(threads::read).patch(threads::update).delete(threads::delete))
        .route("/threads/{thread}/state", get(threads::state))
        // The handler counts the bytes itself, against the configured limits.
        .route("/threads/{thread}/uploads", post(uploads::add).layer(DefaultBodyLimit::disable()))
        .route("/threads/{thread}/uploads/limits", get(uploads::limits))
        .route("/threads/{thread}/uploads/list", get(uploads::list))
        .route("/threads/{thread}/uploads/{name}", delete(uploads::remove))
        .route("/threads/{thread}/artifacts/{*path}", get(artifacts::download))
        .route("/threads/{thread}/runs", post(runs::create).get(runs::list))
        .route("/threads/{thread}/runs/stream", post(runs::create_and_stream))
        .route("/threads/{thread}/runs/wait", post(runs::create_and_wait))
        .route("/threads/{thread}/runs/{run}", get(runs::read))
        .route("/threads/{thread}/runs/{run}/join", get(runs::join))
        .route("/threads/{thread}/runs/{run}/stream", get(runs::rejoin))
        .route("/threads/{thread}/runs/{run}/cancel", post(runs::cancel))
        .route("/threads/{thread}/runs/{run}/pause", post(runs::pause))
        .route("/threads/{thread}/runs/{run}/resume", post(runs::resume))
}
