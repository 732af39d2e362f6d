//! Loading a skill: its instructions become a note, and the thread records that it is in use.

use std::fmt::Write;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sika_core::{Event, Message, Run, ThreadState, ToolContext, ToolError, ToolOutput, TypedTool, async_trait};
use sika_skills::{Manifest, SKILL_MD, Skill};

use super::index::{self, Entry};
use super::kit::with_dependencies;
use crate::assignment::Assignment;
use crate::clip;
use crate::middleware::summarization::window;

pub const TOPIC: &str = "skill";
/// The skills of one loading together get this part of the window.
const WINDOW_SHARE: u64 = 3;
/// How skills written for other agents name their own folder.
const FOLDER_VARIABLES: [&str; 2] = ["${CLAUDE_SKILL_DIR}", "{baseDir}"];

/// The latest loading of one skill.
#[derive(Serialize, Deserialize)]
pub struct Loaded {
    /// The user's message that was being answered.
    turn: String,
    /// By `/name`, and not by the agent's choice.
    pub by_user: bool,
}

impl Loaded {
    pub fn of(state: &ThreadState, skill: &Skill) -> Option<Self> {
        state.get(&key(skill))
    }

    /// Whether the user has sent no message since.
    pub fn is_current(&self, state: &ThreadState) -> bool {
        self.turn == turn(state)
    }

    pub fn opens_secrets(&self, state: &ThreadState, skill: &Skill) -> bool {
        skill.secrets_autonomous || (self.by_user && self.is_current(state))
    }
}

fn key(skill: &Skill) -> String {
    format!("skill:{}", skill.name)
}

fn turn(state: &ThreadState) -> &str {
    let latest = state.context().messages().iter().rev().find_map(|message| match message {
        Message::User(user) => Some(user.id.as_str()),
        _ => None,
    });
    latest.unwrap_or_default()
}

/// All that the index lists and a search finds.
pub fn entries(assignment: &Assignment) -> Vec<Entry> {
    let offered = assignment.skills.all().into_iter().filter(|skill| !skill.is_manual);
    offered.map(|skill| (skill.name.clone(), skill.description.clone())).chain(prompts(assignment)).collect()
}

/// The MCP servers' prompts. None can pose as an installed skill.
fn prompts(assignment: &Assignment) -> impl Iterator<Item = Entry> {
    assignment.mcp.prompts().into_iter().filter(|(name, _)| assignment.skills.catalog().find(name).is_none())
}

/// Loads a skill, or an MCP prompt, which takes `arguments`.
pub async fn call(
    assignment: &Assignment,
    run: &Run,
    name: &str,
    arguments: &str,
    by_user: bool,
) -> Result<Vec<Event>, String> {
    if !prompts(assignment).any(|(prompt, _)| prompt == name) {
        return by_name(assignment, run, name, by_user).await;
    }
    let max_tokens = run.state(|state| window(state, &*assignment.model)) / WINDOW_SHARE;
    let text = clip::to_tokens(&assignment.mcp.prompt(run, name, arguments).await?, max_tokens);
    Ok(vec![Event::note(
        TOPIC,
        format!("The skill `{name}`, from an MCP server, to follow where it applies.\n\n{text}"),
    )])
}

/// The events that load a skill and those that it depends on.
pub async fn by_name(assignment: &Assignment, run: &Run, name: &str, by_user: bool) -> Result<Vec<Event>, String> {
    let kit = &assignment.skills;
    let Some(skill) = kit.find(name) else {
        return Err(match kit.catalog().find(name) {
            Some(listed) if by_user && !listed.enabled => format!("the skill `{name}` is switched off."),
            Some(_) if by_user => format!("this agent does not have the skill `{name}`."),
            _ => format!("there is no skill `{name:.64}`. {}", index::search(&entries(assignment), name)),
        });
    };
    let is_called = |skill: &Skill| {
        by_user || run.state(|state| Loaded::of(state, skill).is_some_and(|old| old.by_user && old.is_current(state)))
    };
    if skill.is_manual && !is_called(skill) {
        return Err(format!("only the user may start this skill, with /{}.", skill.name));
    }
    let skills = with_dependencies(kit.catalog(), std::slice::from_ref(&skill.name));
    let max_tokens = run.state(|state| window(state, &*assignment.model)) / WINDOW_SHARE / skills.len() as u64;
    let mut events = Vec::new();
    for skill in skills {
        let loaded = Loaded { turn: run.state(|state| turn(state).to_owned()), by_user: is_called(skill) };
        let text = note(assignment, skill, max_tokens)? + &terms(assignment, skill, loaded.by_user);
        let is_seen = |message: &Message| matches!(message, Message::Note(note) if note.text == text);
        if !run.state(|state| state.context().messages().iter().any(is_seen)) {
            events.push(Event::note(TOPIC, text));
        }
        events.push(Event::set(key(skill), json!(loaded)));
    }
    Ok(events)
}

fn note(assignment: &Assignment, skill: &Skill, max_tokens: u64) -> Result<String, String> {
    let (folder, text) = (assignment.skills.path_of(skill), skill.text().map_err(|problem| problem.to_string())?);
    let instructions = sika_skills::instructions(&text).to_owned();
    let whole = FOLDER_VARIABLES.iter().fold(instructions, |text, variable| text.replace(variable, &folder));
    let mut shown = clip::to_tokens(&whole, max_tokens);
    if shown != whole {
        let _ = write!(shown, "\n\nRead what is left out in {folder}/{SKILL_MD}, with start_line.");
    }
    Ok(format!("The skill `{}`, to follow where it applies. Its files are in {folder}.\n\n{shown}\n", skill.name))
}

/// What the skill brings, lacks and forbids.
fn terms(assignment: &Assignment, skill: &Skill, by_user: bool) -> String {
    let mut lines = Vec::new();
    if skill.manifest.is_some() && super::typed::can_run(assignment) {
        lines.push(format!("Run it with the tool {}.", Manifest::tool_name(&skill.name)));
    }
    for name in skill.depends_on.iter().filter(|name| assignment.skills.find(name).is_none()) {
        lines.push(format!("It depends on the skill `{name}`, which is not available. Tell the user."));
    }
    for secret in &skill.secrets {
        lines.push(match (&secret.name, assignment.secret(&secret.name)) {
            (name, Some(_)) if by_user || skill.secrets_autonomous => {
                format!("bash has the secret ${name}. Never print it.")
            }
            (name, Some(_)) => format!("${name} is set only when the user's message starts with /{}.", skill.name),
            (name, None) if secret.optional => format!("The optional secret ${name} is not set."),
            (name, None) => format!("The secret ${name} is not set. Tell the user to add it to `skills.secrets`."),
        });
    }
    if let Some(tools) = &skill.allowed_tools {
        let tools = tools.join(", ");
        lines.push(format!("Until the user's next message, you can only read and present files, and use: [{tools}]."));
    }
    lines.iter().map(|line| format!("\n{line}")).collect()
}

impl Assignment {
    /// From the run's request, else from the config. Never from the server's own environment.
    pub(crate) fn secret(&self, name: &str) -> Option<&String> {
        let given = [&self.options.secrets, &self.settings().skills.secrets];
        given.into_iter().find_map(|secrets| secrets.0.get(name).filter(|value| !value.is_empty()))
    }
}

pub struct SkillTool(pub Arc<Assignment>);

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    name: Option<String>,
    query: Option<String>,
}

#[async_trait]
impl TypedTool for SkillTool {
    type Arguments = Arguments;
    const NAME: &str = "skill";
    const DESCRIPTION: &str = "Load a skill by name, or search the skills by query.";
    const REPEATABLE: bool = true;

    async fn run(&self, arguments: Arguments, context: ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        match (arguments.name.filter(|name| !name.is_empty()), arguments.query) {
            (Some(name), _) => {
                let (name, arguments) = name.split_once(' ').unwrap_or((&name, ""));
                let events = call(&self.0, context.run, name, arguments, false).await.map_err(ToolError::Failed)?;
                let is_new = events.iter().any(|event| matches!(event, Event::Note(_)));
                let text = if is_new { "Loaded. Its instructions follow." } else { "You have its instructions above." };
                Ok(ToolOutput { events, ..ToolOutput::text(text) })
            }
            (None, Some(query)) => Ok(ToolOutput::text(index::search(&entries(&self.0), &query))),
            (None, None) => Err(ToolError::new("give a skill's `name`, or a `query` to search for one.")),
        }
    }
}
