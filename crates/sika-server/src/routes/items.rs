//! LangGraph's store: each user's JSON documents, in namespaces.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use axum::Json;
use axum::http::StatusCode;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sika_store::{Document, Record, StoreError};

use super::threads::minutes;
use crate::auth::Caller;
use crate::error::{ApiError, Result};
use crate::extract::{Body, Limit, Object, Query, request, size_of_json};
use crate::openapi::Routes;
use crate::shapes::page::compare;

const MAX_VALUE_BYTES: usize = 1 << 20;
const MAX_ADDRESS_BYTES: usize = 2000;

pub fn routes(routes: Routes) -> Routes {
    routes
        .add("PUT /api/store/items", "Store an item", put)
        .add("GET /api/store/items", "Read an item", read)
        .add("DELETE /api/store/items", "Delete an item", delete)
        .add("POST /api/store/items/search", "Find items, the latest first", search)
        .add("POST /api/store/namespaces", "List namespaces", namespaces)
}

#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    namespace: Vec<String>,
    key: String,
    value: Object,
    updated_at: Timestamp,
    ttl: Option<Duration>,
}

impl Document for Stored {
    const KIND: &str = "item";

    /// Counted from each time that it is saved.
    fn expires_at(&self) -> Option<Timestamp> {
        (SystemTime::now() + self.ttl?).try_into().ok()
    }
}

#[derive(Serialize, JsonSchema)]
struct Item {
    namespace: Vec<String>,
    key: String,
    value: Object,
    #[schemars(with = "String")]
    created_at: Timestamp,
    #[schemars(with = "String")]
    updated_at: Timestamp,
}

request! {
    struct NewItem {
        namespace: Vec<String>,
        key: String,
        value: Object,
        /// Only false: items are found by their fields, not by meaning.
        index: Option<Value>,
        /// Minutes without use, after which it is deleted.
        ttl: Option<f64>,
    }

    struct ItemAddress {
        namespace: Vec<String>,
        key: String,
    }

    struct ItemQuery {
        /// Its labels, joined by dots.
        namespace: String,
        key: String,
        refresh_ttl: Option<bool>,
    }

    struct ItemSearch {
        namespace_prefix: Vec<String>,
        /// Values that fields must have, or `$eq`, `$ne`, `$gt`, `$gte`, `$lt` and `$lte`.
        filter: Object,
        limit: Limit,
        offset: u32,
        refresh_ttl: Option<bool>,
    }

    struct NamespaceSearch {
        /// `*` stands for any label.
        prefix: Vec<String>,
        suffix: Vec<String>,
        max_depth: Option<usize>,
        limit: Limit<100>,
        offset: u32,
    }
}

fn prefix(namespace: &[String]) -> Result<String> {
    if namespace.iter().any(|label| label.is_empty() || label.contains('.')) {
        return Err(ApiError::unprocessable("a namespace's labels are not empty and hold no dot"));
    }
    Ok(namespace.iter().map(|label| format!("{label}.")).collect())
}

/// Two dots end the namespace, since no label is empty.
fn address(namespace: &[String], key: &str) -> Result<String> {
    let address = format!("{}.{key}", prefix(namespace)?);
    let fits = !namespace.is_empty() && address.len() <= MAX_ADDRESS_BYTES;
    fits.then_some(address).ok_or_else(|| {
        ApiError::unprocessable(format!("an item needs a namespace, of at most {MAX_ADDRESS_BYTES} bytes with its key"))
    })
}

async fn handed_out(caller: &Caller, record: Record<Stored>, refresh: Option<bool>) -> Result<Item> {
    let Stored { namespace, key, value, updated_at, ttl } = record.value;
    if ttl.is_some() && refresh != Some(false) {
        caller.store().change_record::<Stored, StoreError>(&record.key, Ok).await?;
    }
    Ok(Item { namespace, key, value, created_at: record.created_at, updated_at })
}

async fn put(caller: Caller, Body(NewItem { namespace, key, value, index, ttl }): Body<NewItem>) -> Result<StatusCode> {
    if index.is_some_and(|index| index != false) {
        return Err(ApiError::unprocessable("`index` is not supported; items are found by their fields"));
    } else if size_of_json(&value) > MAX_VALUE_BYTES {
        return Err(ApiError::too_large(format!("an item has at most {} MiB", MAX_VALUE_BYTES >> 20)));
    }
    let (address, ttl) = (address(&namespace, &key)?, ttl.map(minutes).transpose()?);
    caller
        .store()
        .put_record(&address, Some(Stored { namespace, key, value, updated_at: Timestamp::now(), ttl }))
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn read(caller: Caller, Query(query): Query<ItemQuery>) -> Result<Json<Option<Item>>> {
    let namespace: Vec<String> = query.namespace.split('.').map(Into::into).collect();
    let Some(record) = caller.store().record(&address(&namespace, &query.key)?).await? else { return Ok(Json(None)) };
    Ok(Json(Some(handed_out(&caller, record, query.refresh_ttl).await?)))
}

async fn delete(caller: Caller, Body(item): Body<ItemAddress>) -> Result<StatusCode> {
    caller.store().put_record::<Stored>(&address(&item.namespace, &item.key)?, None).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// `None` if the filter has an operator that is not known.
fn matches(value: &Value, wanted: &Value) -> Option<bool> {
    let Value::Object(conditions) = wanted else { return Some(value == wanted) };
    conditions.iter().try_fold(true, |all, (key, operand)| {
        let order = compare(value, operand);
        let holds = match key.as_str() {
            "$eq" => value == operand,
            "$ne" => value != operand,
            "$gt" => order.is_some_and(Ordering::is_gt),
            "$gte" => order.is_some_and(Ordering::is_ge),
            "$lt" => order.is_some_and(Ordering::is_lt),
            "$lte" => order.is_some_and(Ordering::is_le),
            _ if key.starts_with('$') => return None,
            field => matches(&value[field], operand)?,
        };
        Some(all && holds)
    })
}

async fn search(caller: Caller, Body(search): Body<ItemSearch>) -> Result<Json<Value>> {
    let filter = Value::Object(search.filter);
    matches(&Value::Null, &filter)
        .ok_or_else(|| ApiError::unprocessable("`filter` knows $eq, $ne, $gt, $gte, $lt and $lte"))?;
    // Only the addresses are gathered, so a large store is never in memory at once.
    let pick = move |Record { key, value: item, .. }: Record<Stored>| {
        matches(&item.value.into(), &filter)?.then_some((Reverse(item.updated_at), key))
    };
    let mut found = caller.store().records(&prefix(&search.namespace_prefix)?, pick).await?;
    found.sort();
    let mut items = Vec::new();
    for (_, address) in found.iter().skip(search.offset as usize).take(search.limit.0 as usize) {
        if let Some(record) = caller.store().record(address).await? {
            items.push(handed_out(&caller, record, search.refresh_ttl).await?);
        }
    }
    Ok(Json(json!({"items": items})))
}

async fn namespaces(caller: Caller, Body(search): Body<NamespaceSearch>) -> Result<Json<Value>> {
    let NamespaceSearch { prefix, suffix, max_depth, limit, offset } = search;
    let pick = move |record: Record<Stored>| {
        let (mut labels, fits) =
            (record.value.namespace, |(wanted, label): (&String, &String)| wanted == "*" || wanted == label);
        let is_wanted = prefix.len().max(suffix.len()) <= labels.len()
            && prefix.iter().zip(&labels).all(fits)
            && suffix.iter().rev().zip(labels.iter().rev()).all(fits);
        labels.truncate(max_depth.unwrap_or(usize::MAX));
        is_wanted.then_some(labels)
    };
    let found: BTreeSet<Vec<String>> = caller.store().records("", pick).await?.into_iter().collect();
    Ok(Json(json!({"namespaces": found.into_iter().skip(offset as usize).take(limit.0 as usize).collect::<Vec<_>>()})))
}
