//! `extensions_config.json`, whose `skills` key switches the shared skills.

use std::path::PathBuf;
use std::{fs, io};

use serde_json::{Map, Value};

use crate::Config;
use crate::config::read_text;

pub struct Extensions(PathBuf);

impl Extensions {
    pub fn new(config: &Config) -> Self {
        let beside =
            config.file.iter().map(|file| file.with_file_name("extensions_config.json")).find(|file| file.exists());
        Self(beside.unwrap_or_else(|| config.data_dir.join("extensions_config.json")))
    }

    pub fn read(&self) -> Result<Map<String, Value>, String> {
        if !self.0.exists() {
            return Ok(Map::new());
        }
        serde_json::from_str(&read_text(&self.0)?).map_err(|error| format!("extensions_config.json: {error}"))
    }

    pub fn edit(&self, change: impl FnOnce(&mut Map<String, Value>) -> Result<(), String>) -> Result<(), String> {
        let mut file = self.read()?;
        change(&mut file)?;
        let write = || -> io::Result<()> {
            let draft = tempfile::NamedTempFile::new_in(self.0.with_file_name("."))?;
            fs::write(&draft, format!("{:#}\n", Value::Object(file)))?;
            Ok(draft.persist(&self.0).map(drop)?)
        };
        write().map_err(|error| format!("extensions_config.json cannot be written: {error}"))
    }
}
