//! Assistants and their versions.

use axum::Json;
use axum::http::StatusCode;
use jiff::Timestamp;
use serde_json::Value;
use sika_store::{Record, ThreadQuery};

use super::threads::{IfExists, delete_all};
use crate::auth::Caller;
use crate::error::{ApiError, Result};
use crate::extract::{Body, Limit, Metadata, Object, Path, Query, request, typed};
use crate::openapi::Routes;
use crate::shapes::assistant::{self, Assistant, LEAD_AGENT, Versions};
use crate::shapes::page::{Page, SortOrder};
use crate::shapes::workflow;

const MAX_VERSIONS: usize = 1000;
const MAX_TEXT_BYTES: usize = 4096;

pub fn routes(routes: Routes) -> Routes {
    routes
        .add("POST /api/assistants", "Save a set of options as an assistant", create)
        .add("POST /api/assistants/search", "Find assistants", search)
        .add("POST /api/assistants/count", "Count assistants", count)
        .add("GET /api/assistants/{assistant_id}", "Read an assistant", read)
        .add("PATCH /api/assistants/{assistant_id}", "Make a new version", update)
        .add("DELETE /api/assistants/{assistant_id}", "Delete an assistant", delete)
        .add("POST /api/assistants/{assistant_id}/versions", "List the versions", versions)
        .add("POST /api/assistants/{assistant_id}/latest", "Choose the version in force", choose)
        .add("GET /api/assistants/{assistant_id}/graph", "Its nodes and edges", graph)
        .add("GET /api/assistants/{assistant_id}/schemas", "The schemas of its input, state and context", schemas)
        .add("GET /api/assistants/{assistant_id}/subgraphs", "Its subgraphs; an agent has none", subgraphs)
        .add("GET /api/assistants/{assistant_id}/subgraphs/{namespace}", "Its subgraphs; an agent has none", subgraphs)
}

request! {
    struct AssistantFields {
        assistant_id: Option<String>,
        if_exists: Option<IfExists>,
        graph_id: Option<String>,
        name: Option<String>,
        description: Option<String>,
        config: Option<Metadata>,
        context: Option<Metadata>,
        metadata: Metadata,
    }

    struct AssistantSearch {
        metadata: Object,
        graph_id: Option<String>,
        /// Part of the name, in any case.
        name: String,
        limit: Limit,
        offset: u32,
        sort_by: Option<String>,
        sort_order: SortOrder,
        select: Vec<String>,
    }

    struct VersionChoice {
        version: usize,
    }

    struct Removal {
        delete_threads: bool,
    }
}

#[derive(serde::Deserialize)]
struct Named {
    assistant_id: String,
    namespace: Option<String>,
}

impl AssistantFields {
    fn check_graph(&self, caller: &Caller) -> Result<()> {
        let graph_id = self.graph_id.clone().unwrap_or(LEAD_AGENT.into());
        Assistant { graph_id, ..Assistant::default() }.workflow(caller).map(drop)
    }

    fn over(self, mut old: Assistant) -> Result<Assistant> {
        if self.name.iter().chain(&self.description).any(|text| text.len() > MAX_TEXT_BYTES) {
            return Err(ApiError::unprocessable(format!("a name or description has at most {MAX_TEXT_BYTES} bytes")));
        }
        old.metadata.0.extend(self.metadata.0);
        Ok(Assistant {
            graph_id: self.graph_id.unwrap_or(old.graph_id),
            name: self.name.unwrap_or(old.name),
            description: self.description.or(old.description),
            config: self.config.unwrap_or(old.config),
            context: self.context.unwrap_or(old.context),
            metadata: old.metadata.0.try_into().map_err(ApiError::too_large)?,
            created_at: Timestamp::now(),
            updated_at: Timestamp::now(),
            ..old
        })
    }
}

fn unsaved() -> ApiError {
    ApiError::not_found("there is no such saved assistant; the lead agent and custom agents have no versions")
}

async fn change(
    caller: &Caller,
    id: &str,
    change: impl FnOnce(Option<Versions>) -> Result<Versions> + Send + 'static,
) -> Result<Json<Assistant>> {
    let saved: Option<Record<Versions>> = caller.store().change_record(id, |old| change(old).map(Some)).await?;
    Ok(Json(saved.ok_or_else(unsaved)?.into()))
}

async fn create(caller: Caller, Body(mut new): Body<AssistantFields>) -> Result<Json<Assistant>> {
    let id = typed::<sika_core::ThreadId>(new.assistant_id.take().unwrap_or_else(sika_core::new_id).into())
        .map_err(|_| ApiError::unprocessable("`assistant_id` is 1 to 64 letters, digits, `_` or `-`"))?
        .to_string();
    match (assistant::find(&caller, &id).await, new.if_exists.take()) {
        (Ok(known), Some(IfExists::DoNothing)) => return Ok(Json(known)),
        (Ok(_), _) => return Err(ApiError::conflict(format!("assistant {id} exists"))),
        (Err(_), _) => {}
    }
    let blank = Assistant {
        assistant_id: id.clone(),
        graph_id: LEAD_AGENT.into(),
        name: "Untitled".into(),
        version: 1,
        ..Assistant::default()
    };
    new.check_graph(&caller)?;
    let first = new.over(blank)?;
    change(&caller, &id, |old| Ok(old.unwrap_or(Versions { all: vec![first], current: 1 }))).await
}

async fn update(
    caller: Caller,
    Path(id): Path<String>,
    Body(changes): Body<AssistantFields>,
) -> Result<Json<Assistant>> {
    changes.check_graph(&caller)?;
    change(&caller, &id, |old| {
        let Versions { mut all, current } = old.ok_or_else(unsaved)?;
        if all.len() == MAX_VERSIONS {
            return Err(ApiError::conflict(format!("an assistant has at most {MAX_VERSIONS} versions")));
        }
        all.push(Assistant { version: all.len() + 1, ..changes.over(all[current - 1].clone())? });
        Ok(Versions { current: all.len(), all })
    })
    .await
}

async fn choose(
    caller: Caller,
    Path(id): Path<String>,
    Body(VersionChoice { version }): Body<VersionChoice>,
) -> Result<Json<Assistant>> {
    change(&caller, &id, move |old| {
        let all = old.ok_or_else(unsaved)?.all;
        (1..=all.len())
            .contains(&version)
            .then_some(Versions { all, current: version })
            .ok_or_else(|| ApiError::not_found("there is no such version"))
    })
    .await
}

async fn delete(caller: Caller, Path(id): Path<String>, Query(removal): Query<Removal>) -> Result<StatusCode> {
    caller.store().record::<Versions>(&id).await?.ok_or_else(unsaved)?;
    if removal.delete_threads {
        let metadata = Object::from_iter([("assistant_id".into(), id.as_str().into())]);
        let threads =
            caller.store().threads(ThreadQuery { metadata, limit: u32::MAX, ..ThreadQuery::default() }).await?;
        delete_all(&caller, &threads.into_iter().map(|thread| thread.id).collect::<Vec<_>>()).await?;
    }
    caller.store().put_record::<Versions>(&id, None).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn read(caller: Caller, Path(id): Path<String>) -> Result<Json<Assistant>> {
    assistant::find(&caller, &id).await.map(Json)
}

impl AssistantSearch {
    fn matches(&self, assistant: &Assistant) -> bool {
        self.graph_id.as_ref().is_none_or(|graph| *graph == assistant.graph_id)
            && assistant.name.to_lowercase().contains(&self.name.to_lowercase())
            && sika_store::contains(&assistant.metadata.0, &self.metadata)
    }

    fn page(&self, all: Vec<Assistant>) -> Result<Page<Assistant>> {
        let found = Page::new(all.into_iter().filter(|assistant| self.matches(assistant)));
        found.sorted(self.sort_by.as_deref(), self.sort_order)?.part(self.offset, self.limit.0).select(&self.select)
    }
}

async fn search(caller: Caller, Body(search): Body<AssistantSearch>) -> Result<Page<Assistant>> {
    // Of those that are equally old, the lead agent comes first.
    search.page(assistant::all(&caller).await?.into_iter().rev().collect())
}

async fn count(caller: Caller, Body(search): Body<AssistantSearch>) -> Result<Json<usize>> {
    Ok(Json(assistant::all(&caller).await?.iter().filter(|assistant| search.matches(assistant)).count()))
}

async fn versions(
    caller: Caller,
    Path(id): Path<String>,
    Body(search): Body<AssistantSearch>,
) -> Result<Page<Assistant>> {
    match caller.store().record::<Versions>(&id).await? {
        Some(saved) => search.page(saved.value.all),
        None => search.page(vec![assistant::find(&caller, &id).await?]),
    }
}

async fn graph(caller: Caller, Path(id): Path<String>) -> Result<Json<Value>> {
    let found = assistant::find(&caller, &id).await?.workflow(&caller)?;
    Ok(Json(found.map_or_else(assistant::graph, |found| workflow::graph(&found.graph))))
}

async fn schemas(caller: Caller, Path(id): Path<String>) -> Result<Json<Value>> {
    let mut schemas = assistant::schemas();
    if let Some(found) = assistant::find(&caller, &id).await?.workflow(&caller)? {
        workflow::schemas(&found.graph).into_iter().for_each(|(key, schema)| schemas[key] = schema);
    }
    Ok(Json(schemas))
}

async fn subgraphs(caller: Caller, Path(named): Path<Named>) -> Result<Json<Value>> {
    let found = assistant::find(&caller, &named.assistant_id).await?.workflow(&caller)?;
    let mut all = found.map(|found| workflow::subgraphs(&found.graph)).unwrap_or_default();
    all.retain(|node, _| named.namespace.as_ref().is_none_or(|wanted| wanted == node));
    Ok(Json(all.into()))
}
