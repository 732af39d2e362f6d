//! What every search provider is asked, and what it answers.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::form_urlencoded;

use crate::service::Failure;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Query {
    pub text: String,
    pub count: usize,
    pub recency: Option<Recency>,
    pub images: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Recency {
    Day,
    Week,
    Month,
    Year,
}

impl Recency {
    pub fn word(self) -> &'static str {
        ["day", "week", "month", "year"][self as usize]
    }

    pub fn letter(self) -> &'static str {
        &self.word()[..1]
    }

    /// As Google's `tbs` parameter.
    pub fn tbs(self) -> String {
        format!("qdr:{}", self.letter())
    }

    pub fn start(self) -> Timestamp {
        Timestamp::now() - SignedDuration::from_hours(24 * [1, 7, 31, 366][self as usize])
    }
}

/// Which page of results to ask for.
#[derive(Default)]
pub struct Position {
    /// From 0.
    pub page: usize,
    /// What the previous page gave as [`Batch::next`].
    pub token: String,
}

pub struct Batch {
    pub hits: Vec<Hit>,
    /// Present if there may be another page. It holds whatever the provider needs to give that.
    pub next: Option<String>,
}

impl Batch {
    pub fn new(hits: Vec<Hit>, has_more: bool) -> Self {
        Self { hits, next: has_more.then(String::new) }
    }
}

#[derive(Clone, Default, Serialize)]
pub struct Hit {
    pub title: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub url: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub image_url: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub date: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub content: String,
}

/// Where a provider's JSON keeps the parts of a hit, as JSON pointers.
pub struct Fields {
    pub title: &'static str,
    pub url: &'static str,
    pub image_url: &'static str,
    pub date: &'static str,
    pub content: &'static str,
}

impl Fields {
    /// An empty pointer gives the whole item, which is no string.
    pub const USUAL: Self = Self { title: "/title", url: "/url", image_url: "", date: "", content: "" };

    /// Anything but a list is an error, so that a changed format never passes for an empty result.
    pub fn read(&self, list: &Value) -> Result<Vec<Hit>, Failure> {
        let hit = |item: &Value| {
            let text = |place| item.pointer(place).and_then(Value::as_str).unwrap_or_default().to_owned();
            let Self { title, url, image_url, date, content } = *self;
            Hit {
                title: text(title),
                url: text(url),
                image_url: text(image_url),
                date: text(date),
                content: text(content),
            }
        };
        Ok(list.as_array().ok_or(Failure::Unreadable)?.iter().map(hit).collect())
    }

    /// For a provider that leaves out an empty list, from a reply that is otherwise `sound`.
    pub fn read_optional(&self, list: &Value, sound: bool) -> Result<Vec<Hit>, Failure> {
        if sound && list.is_null() { Ok(Vec::new()) } else { self.read(list) }
    }
}

/// A query string or a form, of the fields that have a value.
pub fn encode(fields: &[(&str, Option<&str>)]) -> String {
    let given = fields.iter().filter_map(|&(name, value)| Some((name, value?)));
    form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish()
}
