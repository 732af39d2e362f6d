//! DeerFlow's `config.yaml` with Sika's additions, read and checked once at start.

mod compat;
mod env;
mod keys;
mod settings;

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sika_models::ModelConfig;

pub use env::Env;
pub use settings::*;

pub use crate::guard::{Action, Guardrails, Hook, Rule};

const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", file.display())]
pub struct ConfigError {
    pub file: PathBuf,
    pub problem: String,
}

#[derive(Clone)]
pub struct Config {
    /// The file that was read, if there is one.
    pub file: Option<PathBuf>,
    pub data_dir: PathBuf,
    /// The first is the default.
    pub models: Vec<ModelConfig>,
    pub settings: Settings,
    pub env: Env,
    /// What the person should hear about once: unknown keys, features that are not there.
    pub warnings: Vec<String>,
}

/// Where to look. What is not given comes from the environment, then from the usual places.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    pub file: Option<PathBuf>,
    pub data_dir: Option<PathBuf>,
    /// Leave out all that concerns models, so that no key is needed.
    pub without_models: bool,
}

impl Config {
    /// Reads the process's environment, `.env` and the config file.
    pub fn discover(sources: Sources) -> Result<Self, ConfigError> {
        Self::load(sources, Env::of_process(), Path::new("."))
    }

    /// Like [`Config::discover`], with this environment and working folder.
    pub fn load(sources: Sources, mut env: Env, folder: &Path) -> Result<Self, ConfigError> {
        let root = env.get("DEER_FLOW_PROJECT_ROOT").map_or_else(|| folder.to_owned(), PathBuf::from);
        env.add_file(&root.join(".env"))?;
        let data_dir = sources.data_dir.or_else(|| env.get("SIKA_DATA_DIR").map(PathBuf::from));
        let data_dir = data_dir.unwrap_or_else(|| env.get("HOME").map_or(folder.into(), PathBuf::from).join(".sika"));
        let named = ["SIKA_CONFIG", "DEER_FLOW_CONFIG_PATH"].iter().find_map(|name| env.get(name)).map(PathBuf::from);
        let usual = [root.join("config.yaml"), root.join("backend/config.yaml"), data_dir.join("config.yaml")];
        let file = sources.file.or(named).or_else(|| usual.into_iter().find(|path| path.is_file()));
        env.add_file(&file.as_ref().map_or(data_dir.join(".env"), |file| file.with_file_name(".env")))?;

        let mut config =
            Self { file, data_dir, models: Vec::new(), settings: Settings::default(), env, warnings: Vec::new() };
        if let Some(file) = config.file.clone() {
            config.read(&file, sources.without_models).map_err(|problem| ConfigError { file, problem })?;
        } else if !sources.without_models {
            config.models = sika_models::models_from_env(&|name| config.env.get(name));
        }
        Ok(config)
    }

    fn read(&mut self, file: &Path, without_models: bool) -> Result<(), String> {
        let mut document = read_yaml(file)?;
        compat::adapt(&mut document, &mut self.warnings)?;
        if let (true, Some(keys)) = (without_models, document.as_object_mut()) {
            keys.retain(|key, _| !key.starts_with("model"));
        }
        self.settings = typed(document, &self.env, &mut self.warnings)?;

        let env = |name: &str| self.env.get(name);
        for entry in std::mem::take(&mut self.settings.models) {
            let model = ModelConfig::from_value(entry, &mut self.warnings, &env).map_err(|error| error.to_string())?;
            if self.models.iter().any(|other| other.name == model.name) {
                return Err(format!("two models are named `{}`; give each its own name", model.name));
            }
            self.models.push(model);
        }
        if without_models {
            return self.settings.check(|_| true);
        }
        if self.models.is_empty() {
            self.models = sika_models::models_from_env(&env);
        }
        self.settings.check(|name| self.models.iter().any(|model| model.name == name))
    }
}

/// The text of a small file, whatever byte order mark its editor gave it.
pub(crate) fn read_text(file: &Path) -> Result<String, String> {
    let cannot = |error: std::io::Error| format!("cannot be read: {error}");
    if file.metadata().map_err(cannot)?.len() > MAX_FILE_BYTES {
        return Err(format!("is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20));
    }
    Ok(encoding_rs::UTF_8.decode(&std::fs::read(file).map_err(cannot)?).0.into_owned())
}

pub(crate) fn read_yaml(file: &Path) -> Result<Value, String> {
    // A quoted line could show a key, so errors give only its number.
    let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
    match serde_saphyr::from_str_with_options(&read_text(file)?, options) {
        Ok(Value::Null) => Ok(Value::Object(Default::default())),
        Ok(document @ Value::Object(_)) => Ok(document),
        Ok(_) => Err("must hold keys and values, such as `models:`".into()),
        Err(error) => Err(format!("is not valid YAML: {error}")),
    }
}

/// Drops and reports the keys that `T` lacks, fills in variables, and reads the rest.
pub(crate) fn typed<T: DeserializeOwned + JsonSchema>(
    mut document: Value,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<T, String> {
    let schema = sika_core::schema::of::<T>();
    warnings.extend(keys::remove_unknown(&mut document, &schema));
    env.substitute(&mut document, "")?;
    sika_core::schema::coerce(&mut document, &schema);
    serde_path_to_error::deserialize(document).map_err(|error| format!("`{}`: {}", error.path(), error.inner()))
}
