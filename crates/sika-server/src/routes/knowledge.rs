//! The caller's knowledge base.

use axum::Json;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use serde_json::{Value, json};
use sika_harness::memory::Added;

use crate::auth::Caller;
use crate::error::{ApiError, Result};
use crate::extract::{Limit, Path, Query, bytes, request};
use crate::openapi::{Described, Operation, Routes};

const MAX_FILE_BYTES: usize = 100 << 20;

pub fn routes(routes: Routes) -> Routes {
    routes
        .add("GET /api/knowledge", "List the collections with their files", list)
        .add("GET /api/knowledge/search", "Search the documents", search)
        .add("DELETE /api/knowledge/collections/{collection}", "Remove a collection", remove_collection)
        .add("PUT /api/knowledge/collections/{collection}/file", "Add or replace the file `name` with the body", add)
        .add("DELETE /api/knowledge/collections/{collection}/file", "Remove the file `name`", remove_file)
}

request! {
    struct Search {
        q: String,
        collection: Option<String>,
        limit: Limit<10, 100>,
    }

    struct File {
        name: String,
    }
}

struct Content(Vec<u8>);

impl<S: Send + Sync> FromRequest<S> for Content {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        bytes(request, MAX_FILE_BYTES).await.map(Self)
    }
}

impl Described for Content {
    fn describe(operation: &mut Operation) {
        operation.takes::<String>("application/octet-stream");
    }
}

async fn list(caller: Caller) -> Result<Json<Value>> {
    let collections = caller.knowledge().collections().await?.into_iter().map(|(name, files)| {
        let files = files.iter().map(|file| json!({"name": file.name, "passages": file.passages, "added_at": file.at}));
        json!({"name": name, "files": files.collect::<Value>()})
    });
    Ok(Json(json!({"collections": collections.collect::<Value>()})))
}

async fn search(caller: Caller, Query(Search { q, collection, limit }): Query<Search>) -> Result<Json<Value>> {
    Ok(Json(json!({"passages": caller.knowledge().search(&q, collection.as_deref(), limit.0 as usize).await?})))
}

async fn add(
    caller: Caller,
    Path(collection): Path<String>,
    Query(file): Query<File>,
    content: Content,
) -> Result<Json<Added>> {
    Ok(Json(caller.knowledge().add(&collection, &file.name, content.0).await?))
}

async fn remove_collection(caller: Caller, Path(collection): Path<String>) -> Result<StatusCode> {
    Ok(caller.knowledge().remove(&collection, None).await.map(|()| StatusCode::NO_CONTENT)?)
}

async fn remove_file(caller: Caller, Path(collection): Path<String>, Query(file): Query<File>) -> Result<StatusCode> {
    Ok(caller.knowledge().remove(&collection, Some(&file.name)).await.map(|()| StatusCode::NO_CONTENT)?)
}
