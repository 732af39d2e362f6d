//! One page of a search, with the fields and in the order that the client chose.

use std::cmp::Ordering;
use std::marker::PhantomData;

use axum::Json;
use axum::response::{AppendHeaders, IntoResponse, Response};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{ApiError, Result};
use crate::extract::{Object, object};
use crate::openapi::{Described, Operation};

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SortOrder {
    Asc,
    #[default]
    Desc,
}

pub struct Page<T> {
    rows: Vec<Object>,
    next: Option<usize>,
    of: PhantomData<T>,
}

impl<T: JsonSchema> Page<T> {
    pub fn new(rows: impl IntoIterator<Item = impl Serialize>) -> Self {
        Self { rows: rows.into_iter().map(|row| object(&row)).collect(), next: None, of: PhantomData }
    }

    pub fn sorted(mut self, field: Option<&str>, order: SortOrder) -> Result<Self> {
        let field = field.unwrap_or("created_at");
        self.check(field)?;
        self.rows.sort_by(|a, b| {
            compare(&a[field], &b[field]).unwrap_or_else(|| a[field].is_null().cmp(&b[field].is_null()))
        });
        if order == SortOrder::Desc {
            self.rows.reverse();
        }
        Ok(self)
    }

    pub fn part(self, offset: u32, limit: u32) -> Self {
        let next = Some(offset as usize + limit as usize).filter(|end| *end < self.rows.len());
        Self { rows: self.rows.into_iter().skip(offset as usize).take(limit as usize).collect(), next, of: PhantomData }
    }

    /// With no fields named, all stay.
    pub fn select(mut self, fields: &[String]) -> Result<Self> {
        fields.iter().try_for_each(|field| self.check(field))?;
        self.rows.iter_mut().for_each(|row| row.retain(|key, _| fields.is_empty() || fields.contains(key)));
        Ok(self)
    }

    fn check(&self, field: &str) -> Result<()> {
        let is_known = |schema: Value| schema["properties"].get(field).is_some();
        if self
            .rows
            .first()
            .map_or_else(|| is_known(schemars::schema_for!(T).to_value()), |row| row.contains_key(field))
        {
            return Ok(());
        }
        Err(ApiError::unprocessable(format!("there is no field `{field}`")))
    }
}

/// Numbers, times and text, each among their own kind.
pub fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    let time = |value: &Value| value.as_str()?.parse::<Timestamp>().ok();
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64().partial_cmp(&b.as_f64()),
        (Value::String(left), Value::String(right)) => Some((time(a), left).cmp(&(time(b), right))),
        _ => None,
    }
}

impl<T> IntoResponse for Page<T> {
    fn into_response(self) -> Response {
        (AppendHeaders(self.next.map(|next| ("x-pagination-next", next))), Json(self.rows)).into_response()
    }
}

impl<T: JsonSchema> Described for Page<T> {
    fn describe(operation: &mut Operation) {
        operation.gives::<Vec<T>>("application/json");
    }
}
