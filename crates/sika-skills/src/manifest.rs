//! `skill.yaml`, which makes a skill a tool with typed inputs and outputs.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::files::Home;
use crate::skill::SKILL_YAML;
use crate::{Fields, Problem, front, slug};

const INTERPRETERS: [(&str, &str); 4] = [("py", "python3 -s"), ("js", "node"), ("mjs", "node"), ("sh", "bash")];
/// Providers take 64, and the prefix needs its share.
const MAX_TOOL_CHARS: usize = 58;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    name: Option<String>,
    /// Of the tool, if the skill's own will not do.
    pub description: Option<String>,
    pub version: Option<String>,
    /// The script, from the skill's folder.
    pub entry: String,
    #[serde(default)]
    pub inputs: Fields,
    #[serde(default)]
    pub outputs: Fields,
    /// Python packages, as pip takes them.
    #[serde(default)]
    pub dependencies: Vec<String>,
    #[serde(default)]
    pub sandbox: Needs,
}

/// What the script needs beyond a thread's sandbox.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Needs {
    pub network: Vec<String>,
    /// Folders of the host, by where the script sees them.
    pub read_only: BTreeMap<PathBuf, PathBuf>,
}

impl Needs {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Manifest {
    pub const TOOL_PREFIX: &str = "skill_";

    pub(crate) fn read(home: &Home, skill: &str, warnings: &mut Vec<Problem>) -> Result<Option<Self>, Problem> {
        if !home.has(SKILL_YAML) {
            return Ok(None);
        }
        let (text, fault) = (home.text(SKILL_YAML)?, |message: String| Problem::new(SKILL_YAML, message));
        // Other programs keep files of this name too.
        if front::yaml::<Value>(&text).map_err(fault)?.get("entry").is_none() {
            warnings.push(fault("it names no `entry`, so the skill is not a tool".into()));
            return Ok(None);
        }
        let manifest: Self = front::yaml(&text).map_err(fault)?;
        manifest.check(home, skill).map_err(fault)?;
        Ok(Some(manifest))
    }

    pub fn tool_name(skill: &str) -> String {
        format!("{}{}", Self::TOOL_PREFIX, slug(skill).replace('-', "_"))
    }

    /// The command that runs the entry script. Empty if there is none for its kind.
    pub fn interpreter(&self) -> &'static str {
        let kind = self.entry.rsplit_once('.').map_or("", |(_, extension)| extension);
        INTERPRETERS.iter().find(|(extension, _)| *extension == kind).map_or("", |(_, command)| command)
    }

    fn check(&self, home: &Home, skill: &str) -> Result<(), String> {
        let stays_inside =
            Path::new(&self.entry).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if self.name.as_ref().is_some_and(|name| name != skill) {
            return Err(format!("`name` must be `{skill}`, as in SKILL.md"));
        } else if !skill.is_ascii() || skill.len() > MAX_TOOL_CHARS {
            return Err(format!("a skill that is a tool needs a name of up to {MAX_TOOL_CHARS} ASCII characters"));
        } else if !stays_inside || !home.has(&self.entry) {
            return Err(format!("`entry` names {}, which is not a file in the skill's folder", self.entry));
        } else if self.interpreter().is_empty() {
            return Err("`entry` must be a .py, .js, .mjs or .sh file".into());
        } else if let Some(package) = self.dependencies.iter().find(|package| !is_from_index(package)) {
            return Err(format!("`dependencies` has `{package}`; write a name and a version, as `pandas>=2`"));
        } else if self.sandbox.read_only.iter().any(|(inside, host)| inside.is_relative() || host.is_relative()) {
            return Err("the paths in `sandbox.read_only` must be absolute".into());
        }
        self.inputs.check("inputs")?;
        self.outputs.check("outputs")
    }
}

/// Not an option, URL or path, by which pip would run a package's own code.
fn is_from_index(package: &str) -> bool {
    package.starts_with(|first: char| first.is_ascii_alphanumeric())
        && package.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.[],<>=!~*+ ".contains(&byte))
}
