//! Gives the MCP client the store, the proxy settings and the variables.

use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use reqwest::{ClientBuilder, Url};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sika_browse::Http;
use sika_core::{UserId, async_trait};
use sika_store::{Document, Store};

use crate::Config;
use crate::setup::Setup;

pub struct SikaHost {
    store: Store,
    current: Mutex<(Http, Option<Arc<Config>>)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Kept {
    value: Value,
    until: Option<Timestamp>,
}

impl Document for Kept {
    const KIND: &str = "mcp";

    fn expires_at(&self) -> Option<Timestamp> {
        self.until
    }
}

impl SikaHost {
    pub fn new(store: Store, http: Http) -> Self {
        Self { store, current: Mutex::new((http, None)) }
    }

    pub fn follow(&self, setup: &Setup) {
        *self.current.lock() = (setup.http.clone(), Some(setup.config.clone()));
    }

    /// What is everyone's is kept with the owner, whose account cannot be removed.
    fn store_of(&self, user: Option<&UserId>) -> Store {
        self.store.for_user(user.cloned().unwrap_or_else(UserId::owner))
    }
}

#[async_trait]
impl sika_mcp::Host for SikaHost {
    async fn load(&self, user: Option<&UserId>, key: &str) -> Result<Option<Value>, String> {
        let record = self.store_of(user).record::<Kept>(key).await.map_err(|error| error.to_string())?;
        Ok(record.map(|record| record.value.value))
    }

    async fn save(
        &self,
        user: Option<&UserId>,
        key: &str,
        value: Value,
        until: Option<Timestamp>,
    ) -> Result<(), String> {
        let kept = (!value.is_null()).then_some(Kept { value, until });
        self.store_of(user).put_record(key, kept).await.map(drop).map_err(|error| error.to_string())
    }

    fn http(&self, url: &Url) -> ClientBuilder {
        self.current.lock().0.client_for_configured(url)
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.current.lock().1.as_ref()?.env.get(name)
    }
}
