//! Applies the `allowed-tools` and `required-secrets` of the skills that are in use. A skill that is
//! only installed has no effect. What holds for a lead holds for its sub-agents too.

use std::sync::Arc;

use sika_core::{Middleware, NextTool, Run, ToolCall, ToolError, ToolOutput, async_trait};
use sika_skills::{Manifest, Skill};

use crate::assignment::Assignment;
use crate::skills::load::Loaded;

/// Without these the agent could not follow a skill, or hand over what it made.
const ALWAYS: [&str; 8] = [
    "read_file",
    "view_image",
    "skill",
    "tool_search",
    "mcp_answer",
    "present_files",
    "ask_clarification",
    "write_todos",
];
/// What other agents call our tools.
const ALIASES: [(&str, &[&str]); 10] = [
    ("bash", &["python"]),
    ("write", &["write_file"]),
    ("edit", &["str_replace"]),
    ("multiedit", &["str_replace"]),
    ("glob", &["ls"]),
    ("websearch", &["web_search", "image_search"]),
    ("webfetch", &["web_fetch"]),
    ("agent", &["task"]),
    ("shell", &["bash", "python"]),
    ("exec", &["bash", "python"]),
];
/// A shorter value turns up in ordinary text.
const LEAST_MASKED_CHARS: usize = 6;

pub struct SkillToolPolicy(pub Arc<Assignment>);

#[async_trait]
impl Middleware for SkillToolPolicy {
    async fn around_tool(&self, call: &ToolCall, next: NextTool<'_>) -> Result<ToolOutput, ToolError> {
        let mut variables = Vec::new();
        for run in [next.run].into_iter().chain(&self.0.lead) {
            self.check(run, &call.name)?;
            variables.extend(self.secrets(run));
        }
        let mut output = ToolOutput::or_stop(sika_tools::with_variables(variables, next.call(call)).await)?;
        self.mask(&mut output);
        Ok(output)
    }
}

impl SkillToolPolicy {
    /// What the user called is not widened by what the agent then loads.
    fn check(&self, run: &Run, tool: &str) -> Result<(), ToolError> {
        let declaring = self.0.skills.catalog().enabled().filter(|skill| skill.allowed_tools.is_some());
        let current = |skill| run.state(|state| Loaded::of(state, skill).filter(|loaded| loaded.is_current(state)));
        let mut active: Vec<(&Skill, bool)> =
            declaring.filter_map(|skill| Some((&**skill, current(skill)?.by_user))).collect();
        if active.iter().any(|(_, by_user)| *by_user) {
            active.retain(|(_, by_user)| *by_user);
        }
        if active.is_empty() || ALWAYS.contains(&tool) || active.iter().any(|(skill, _)| allows(skill, tool)) {
            return Ok(());
        }
        let name = &active[0].0.name;
        Err(ToolError::Failed(format!("the skill `{name}` does not allow `{tool}`. Do without it, or tell the user.")))
    }

    /// A typed skill's secrets are for its script alone.
    fn secrets(&self, run: &Run) -> Vec<(String, String)> {
        let is_open = |skill: &&Arc<Skill>| {
            run.state(|state| Loaded::of(state, skill).is_some_and(|loaded| loaded.opens_secrets(state, skill)))
        };
        let wanting =
            self.0.skills.catalog().enabled().filter(|skill| !skill.secrets.is_empty() && skill.manifest.is_none());
        let declared = wanting.filter(is_open).flat_map(|skill| &skill.secrets);
        declared.filter_map(|secret| Some((secret.name.clone(), self.0.secret(&secret.name)?.clone()))).collect()
    }

    /// Against slips, such as a verbose `curl`. Code that has a secret can always disguise it.
    fn mask(&self, output: &mut ToolOutput) {
        for (name, value) in self.0.options.secrets.0.iter().chain(&self.0.settings().skills.secrets.0) {
            if value.len() >= LEAST_MASKED_CHARS && output.text.contains(value) {
                output.text = output.text.replace(value, &format!("[secret {name}]"));
                output.details.retain(|_, detail| !detail.to_string().contains(value));
            }
        }
    }
}

/// `Bash(git:*)` allows all of `bash`, since no pattern can confine a shell.
fn allows(skill: &Skill, tool: &str) -> bool {
    let names_it = |listed: &String| {
        let name = listed.split('(').next().unwrap_or_default().trim().to_lowercase();
        let name = name.trim_start_matches("mcp__").replace("__", "_");
        let tool = tool.to_lowercase();
        name.strip_suffix('*').map_or(name == tool, |start| tool.starts_with(start))
            || ALIASES.iter().any(|(alias, tools)| *alias == name && tools.contains(&tool.as_str()))
    };
    let is_its_own = skill.manifest.is_some() && Manifest::tool_name(&skill.name) == tool;
    is_its_own || skill.allowed_tools.iter().flatten().any(names_it)
}
