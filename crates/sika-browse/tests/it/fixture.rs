//! The web tools under a config, called as a run would call them.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};
use sika_core::{BlobId, Entry, Journal, JournalError, Run, RunId, ThreadId};
use sika_core::{Tool, ToolCall, ToolContext, ToolOutput};

use crate::mocks::{self, KEY};
use crate::site::Site;

pub struct Web {
    pub tools: Vec<Arc<dyn Tool>>,
    pub blobs: Arc<Mutex<HashMap<BlobId, String>>>,
}

struct NoJournal;

impl Journal for NoJournal {
    fn append(&self, _: &ThreadId, _: Vec<Entry>, _: bool) -> BoxFuture<'static, Result<(), JournalError>> {
        unreachable!("the web tools return their events")
    }
}

/// A provider's mock, and the config entry that leads to it without a pause between requests.
pub async fn mocked(provider: &'static str) -> (Site, Value) {
    let site = Site::new(move |asked| mocks::answer(provider, asked)).await;
    let entry = json!({"provider": provider, "base_url": site.url("/").as_str(), "api_key": KEY, "requests_per_minute": 600_000});
    (site, entry)
}

impl Web {
    pub fn new(config: Value) -> Self {
        Self::try_new(config).unwrap()
    }

    pub fn try_new(mut config: Value) -> Result<Self, String> {
        config.as_object_mut().unwrap().entry("proxy").or_insert("".into());
        let blobs = Arc::<Mutex<HashMap<_, _>>>::default();
        let kept = blobs.clone();
        let keep: sika_browse::KeepText = Box::new(move |_, text| {
            let id = BlobId::of(&text);
            kept.lock().insert(id.clone(), String::from_utf8(text.into()).unwrap());
            Box::pin(async { Ok(id) })
        });
        let env = |name: &str| (name == "EXA_API_KEY").then(|| KEY.into());
        Ok(Self { tools: sika_browse::web_tools(&serde_json::from_value(config).unwrap(), &env, keep)?, blobs })
    }

    /// With only its own fetch, allowed to reach `site`.
    pub fn reading(site: &Site) -> Self {
        Self::new(json!({"allow_private_hosts": [site.host()]}))
    }

    pub async fn call(&self, name: &str, arguments: Value) -> ToolOutput {
        let run =
            Run::new(RunId::random(), ThreadId::random(), Default::default(), Arc::new(NoJournal), Default::default());
        let call = ToolCall { id: "1".into(), name: name.into(), arguments: arguments.to_string(), provider_id: None };
        let tool = self.tools.iter().find(|tool| tool.spec().name == name).unwrap();
        let context = ToolContext { run: &run, call: &call };
        ToolOutput::or_stop(tool.call(call.parse_arguments().unwrap(), context).await).unwrap()
    }

    pub async fn text(&self, name: &str, arguments: Value) -> String {
        let ToolOutput { text, failed, .. } = self.call(name, arguments.clone()).await;
        assert!(!failed, "{arguments}: {text}");
        text
    }

    pub async fn fetch(&self, url: impl AsRef<str>) -> String {
        self.text("web_fetch", json!({"url": url.as_ref()})).await
    }

    pub async fn search(&self, name: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.text(name, arguments).await).unwrap()
    }

    pub async fn fails(&self, name: &str, arguments: Value, cause: &str) {
        let ToolOutput { text, failed, events, .. } = self.call(name, arguments).await;
        assert!(failed && text.contains(cause) && !text.contains(KEY) && events.is_empty(), "{cause}: {text}");
    }
}
