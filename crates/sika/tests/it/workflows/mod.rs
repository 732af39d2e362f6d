//! Workflows and plans.

mod command;
mod nodes;
mod plans;
mod serving;

use serde_json::{Value, json};
use sika_testkit::Home;

use crate::agent::rig::*;

const WEATHER: &str = include_str!("../../../../../examples/workflows/weather.yaml");
const CUSTOMER_SERVICE: &str = include_str!("../../../../../examples/workflows/customer-service.yaml");

/// A server that offers `yaml` as the workflow `w`, unless that has a name of its own.
async fn serving(yaml: &str, config: Value) -> Rig {
    Rig::with(config, |home: Home, _| (home.write("workflows/w.yaml", yaml), home).1).await
}

impl Rig {
    async fn at_thread(&self, route: &str, body: Value) -> (u16, Value) {
        self.server.post(&format!("/api/threads/{}/{route}", self.thread), body).await
    }

    /// Starts a run of `w` with this body, and returns its path.
    async fn launch(&self, mut body: Value) -> String {
        body["assistant_id"] = body.get("assistant_id").cloned().unwrap_or("w".into());
        let (status, run) = self.at_thread("runs", body).await;
        assert_eq!(status, 200, "{run}");
        self.path_of(&run)
    }

    /// Says how such a run ended.
    async fn go(&self, body: Value) -> String {
        self.end_of(&self.launch(body).await).await
    }

    async fn values(&self) -> Value {
        self.state().await["values"].take()
    }

    async fn flows(&self) -> Value {
        self.server.get(&format!("/api/threads/{}/flows", self.thread)).await.1
    }

    /// Sends an event, and says how the run that it woke ended.
    async fn event(&self, name: &str, data: Value) -> String {
        self.end_of(&self.path_of(&self.at_thread("events", json!({"name": name, "data": data})).await.1)).await
    }
}
