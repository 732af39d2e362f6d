//! The passage behind a citation.

use axum::Json;
use schemars::JsonSchema;
use serde::Serialize;
use sika_core::ThreadId;
use sika_harness::citations::{Flaw, Passage};

use crate::auth::Caller;
use crate::error::Result;
use crate::extract::{Path, Query, request};
use crate::openapi::Routes;

pub fn routes(routes: Routes) -> Routes {
    routes.add("GET /api/threads/{thread_id}/passage", "A quote, as it stands in what the thread read", passage)
}

request! {
    struct Cited {
        /// A page's address, or an upload's path.
        url: String,
        /// Without it, the passage is the start of the source.
        quote: Option<String>,
    }
}

/// It has one or the other.
#[derive(Serialize, JsonSchema)]
struct Verdict {
    passage: Option<Passage>,
    flaw: Option<Flaw>,
}

async fn passage(caller: Caller, Path(id): Path<ThreadId>, Query(cited): Query<Cited>) -> Result<Json<Verdict>> {
    let found = caller.passage(&id, &cited.url, cited.quote.as_deref().filter(|quote| !quote.is_empty())).await?;
    Ok(Json(Verdict { flaw: found.as_ref().err().copied(), passage: found.ok() }))
}
