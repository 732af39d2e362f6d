//! Setting a model up from a form: the providers to choose from, and what the person fills in.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::http::is_loopback;
use crate::vendor::{Api, COMPATIBLE, Env, VENDORS, Vendor};
use crate::{ConfigError, ModelConfig};

#[derive(Debug, Serialize)]
pub struct Preset {
    pub id: &'static str,
    pub name: &'static str,
    /// Empty where it must be given.
    pub base_url: String,
    pub default_model: Option<&'static str>,
    pub needs_key: bool,
}

/// The vendors first, then any server with OpenAI's API.
pub fn presets(env: Env) -> Vec<Preset> {
    VENDORS.iter().skip(1).chain([&VENDORS[0]]).map(|vendor| Preset::of(vendor, env)).collect()
}

impl Preset {
    fn of(vendor: &'static Vendor, env: Env) -> Self {
        let (base_url, default_model) = match vendor.id {
            id if id == COMPATIBLE.id => (String::new(), None),
            "openai" => (vendor.base_url.into(), COMPATIBLE.default_model),
            _ => {
                let moved = vendor.url_in(env).filter(|_| vendor.api == Api::Ollama);
                (moved.unwrap_or_else(|| vendor.base_url.into()), vendor.default_model)
            }
        };
        let is_local = base_url.parse().is_ok_and(|url| is_loopback(&url));
        let needs_key = !vendor.hosts.is_empty() && !is_local;
        Self { id: vendor.id, name: vendor.name, base_url, default_model, needs_key }
    }
}

/// Every value is taken as it is written. No key comes from the environment, since it could then be
/// sent to an address that it was not meant for.
#[derive(Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelForm {
    /// A preset's id.
    pub provider: String,
    /// By default the preset's.
    pub model: Option<String>,
    /// By default that of the model.
    pub name: Option<String>,
    pub api_key: Option<String>,
    pub base_url: Option<String>,
    pub context_window: Option<u64>,
    pub supports_vision: Option<bool>,
    pub supports_thinking: Option<bool>,
}

impl ModelForm {
    const MAX_CHARS: usize = 4096;

    /// Checks the form, and writes the preset's values into it so that they stay as they are now.
    pub fn complete(&mut self, env: Env) -> Result<ModelConfig, ConfigError> {
        for field in [&mut self.model, &mut self.name, &mut self.api_key, &mut self.base_url] {
            *field = field.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(Into::into);
        }
        let presets = presets(env);
        let Some(preset) = presets.iter().find(|preset| preset.id == self.provider) else {
            let ids: Vec<_> = presets.iter().map(|preset| preset.id).collect();
            return Err(self.refusal(format!("`provider` must be one of: {}", ids.join(", "))));
        };
        self.model = self.model.take().or(preset.default_model.map(Into::into));
        self.name = self.name.take().or(self.model.clone());
        let base_url = self.base_url.get_or_insert_with(|| preset.base_url.clone());
        if preset.needs_key && self.api_key.is_none() && *base_url == preset.base_url {
            return Err(self.refusal(format!("{} needs an `api_key`", preset.name)));
        }
        let texts = [&self.model, &self.name, &self.api_key, &self.base_url];
        if texts.into_iter().flatten().any(|text| text.len() > Self::MAX_CHARS || text.contains(char::is_control)) {
            return Err(self.refusal(format!("each value must be one line of at most {} bytes", Self::MAX_CHARS)));
        }
        let mut entry = ModelConfig::capabilities(self.model.as_deref().unwrap_or_default());
        let given = json!({
            "use": self.provider,
            "name": self.name,
            "model": self.model,
            "api_key": self.api_key,
            "base_url": self.base_url.as_deref().filter(|url| !url.is_empty()).ok_or_else(|| self.refusal("`base_url` is missing".into()))?,
            "context_window": self.context_window,
            "supports_vision": self.supports_vision,
            "supports_thinking": self.supports_thinking,
            "use_responses_api": matches!(preset.id, "openai" | "azure"),
        });
        for (key, value) in given.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            entry[key] = value.clone();
        }
        ModelConfig::from_value(entry, &mut Vec::new(), &|_| None)
    }

    fn refusal(&self, reason: String) -> ConfigError {
        let name = self.name.as_deref().unwrap_or("unnamed");
        ConfigError { name: name.chars().take(100).collect(), reason }
    }
}
