//! The web, as an agent reaches it.

mod config;
mod http;

pub use config::WebConfig;
pub use http::{AddressRule, Http, HttpError, Reply};
pub use reqwest::header;
pub use url::Url;
