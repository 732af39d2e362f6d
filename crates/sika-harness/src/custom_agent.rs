//! Custom agents: a folder under `agents/` in the data folder, with a persona in `SOUL.md` and
//! settings in `config.yaml`. They are read at the start of each run, so edits need no restart.

use sika_core::Effort;

use crate::HarnessError;
use crate::config::{self, section};
use crate::setup::Setup;

section!(CustomAgent {
    model: Option<String> = None,
    tool_groups: Option<Vec<String>> = None,
    model_settings: ModelSettings = ModelSettings::default(),
    thinking_enabled: Option<bool> = None,
    #[schemars(with = "Option<String>")]
    reasoning_effort: Option<Effort> = None,
    #[serde(skip)]
    soul: String = String::new(),
});

section!(ModelSettings { temperature: Option<f64> = None, max_tokens: Option<u64> = None });

impl CustomAgent {
    pub fn load(setup: &Setup, name: &str) -> Result<Self, HarnessError> {
        let name = name.to_lowercase().replace('_', "-");
        let is_valid =
            (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let folder = setup.config.data_dir.join("agents").join(&name);
        if !is_valid || !folder.is_dir() {
            let name = crate::clip::head(&name, 64);
            return Err(HarnessError::Invalid(format!(
                "there is no agent `{name}`; agents are folders under `agents` in the data folder"
            )));
        }
        let failed = |file: &str, problem| HarnessError::Invalid(format!("agents/{name}/{file} {problem}"));
        let (settings, soul) = (folder.join("config.yaml"), folder.join("SOUL.md"));
        let mut agent = Self::default();
        if settings.exists() {
            let mut document = config::read_yaml(&settings).map_err(|problem| failed("config.yaml", problem))?;
            if let Some(keys) = document.as_object_mut() {
                // These are for people; the folder names the agent.
                keys.retain(|key, _| key != "name" && key != "description");
            }
            let mut warnings = Vec::new();
            agent = config::typed(document, &setup.config.env, &mut warnings)
                .map_err(|problem| failed("config.yaml", problem))?;
            warnings.iter().for_each(|warning| tracing::warn!("agent {name}: {warning}"));
        }
        if soul.exists() {
            agent.soul = config::read_text(&soul).map_err(|problem| failed("SOUL.md", problem))?;
        }
        Ok(agent)
    }
}
