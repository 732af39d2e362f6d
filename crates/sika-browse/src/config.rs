//! The `web` section of the config. `docs/web.md` explains it.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Default, Debug, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WebConfig {
    /// Hosts and networks that may be reached although they are not public.
    pub allow_private_hosts: Vec<String>,
    /// Takes the place of the system's proxy. Empty means none.
    pub proxy: Option<String>,
}
