//! The body that starts a run. An option is honoured or refused, never ignored.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use sika_core::{Effort, ThreadId};
use sika_harness::{Mode, RunOptions, Task};
use sika_store::{RunRecord, WhenBusy};

use super::input;
use crate::error::{ApiError, Result};
use crate::extract::{Query, typed};

const LEAD_AGENT: &str = "lead_agent";
/// Every run is resumable and durable at each step, which meets whatever these ask for.
const ALWAYS_MET: [&str; 3] = ["stream_resumable", "durability", "checkpoint_during"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    input: Map<String, Value>,
    command: Command,
    config: Config,
    context: Map<String, Value>,
    on_disconnect: OnDisconnect,
    if_not_exists: IfNotExists,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

pub struct RunBody {
    pub kept: Kept,
    fields: Fields,
}

/// What is stored with the run, for reading it back and rejoining its stream. It holds no context,
/// where clients put secrets.
#[derive(Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Kept {
    pub assistant_id: String,
    pub metadata: Map<String, Value>,
    pub multitask_strategy: Strategy,
    #[serde(deserialize_with = "one_or_many")]
    pub stream_mode: Vec<StreamMode>,
    pub stream_subgraphs: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StreamMode {
    Values,
    Updates,
    MessagesTuple,
    Custom,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    Reject,
    Enqueue,
    Interrupt,
    Steer,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Command {
    resume: Option<Value>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    recursion_limit: Option<std::num::NonZeroU32>,
    configurable: Option<Map<String, Value>>,
    context: Option<Map<String, Value>>,
}

/// Clients put much else in the context, which is theirs.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Context {
    mode: Option<Mode>,
    model_name: Option<String>,
    model: Option<String>,
    agent_name: Option<String>,
    thinking_enabled: Option<bool>,
    reasoning_effort: Option<Effort>,
    is_plan_mode: Option<bool>,
    subagent_enabled: Option<bool>,
    disable_clarification: Option<bool>,
    max_concurrent_subagents: Option<usize>,
    max_total_subagents: Option<u32>,
    timeout_seconds: Option<std::num::NonZeroU64>,
    priority: Option<i32>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum OnDisconnect {
    Cancel,
    #[default]
    Continue,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum IfNotExists {
    Create,
    #[default]
    Reject,
}

impl<'de> Deserialize<'de> for RunBody {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let mut fields = Fields::deserialize(deserializer)?;
        let kept_keys = ["assistant_id", "metadata", "multitask_strategy", "stream_mode", "stream_subgraphs"];
        let kept = kept_keys.iter().filter_map(|key| fields.rest.shift_remove_entry(*key)).collect();
        let kept = serde_path_to_error::deserialize(Value::Object(kept)).map_err(serde::de::Error::custom)?;
        Ok(Self { kept, fields })
    }
}

impl RunBody {
    pub fn cancels_on_disconnect(&self) -> bool {
        self.fields.on_disconnect == OnDisconnect::Cancel
    }

    pub async fn into_task(self, thread: ThreadId) -> Result<Task> {
        let Fields { input, command, config, mut context, if_not_exists, rest, .. } = self.fields;
        let asks_for_something =
            |value: &Value| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty());
        let mut unknown = rest
            .iter()
            .chain(&command.rest)
            .filter(|(key, value)| asks_for_something(value) && !ALWAYS_MET.contains(&key.as_str()));
        if let Some((key, _)) = unknown.next() {
            return Err(ApiError::unprocessable(format!("`{key}` is not supported")));
        }

        let mut task = Task::on(thread);
        input::read(input, &mut task).await?;
        context.extend(config.configurable.into_iter().chain(config.context).flatten());
        // A run that only goes on keeps the options of the one before, unless it brings its own.
        if !task.input.is_empty() || context.keys().any(|key| key != "thread_id") {
            let agent = Some(self.kept.assistant_id.clone()).filter(|id| id != LEAD_AGENT);
            task.options = Some(options(typed(context.into())?, agent, config.recursion_limit.map(Into::into)));
        }
        task.answer = command.resume;
        task.create_thread = if_not_exists == IfNotExists::Create;
        task.when_busy = match self.kept.multitask_strategy {
            Strategy::Reject => WhenBusy::Reject,
            Strategy::Enqueue => WhenBusy::Enqueue,
            Strategy::Interrupt => WhenBusy::Interrupt,
            Strategy::Steer => WhenBusy::Steer,
        };
        task.request = serde_json::to_value(&self.kept).unwrap_or_default();
        Ok(task)
    }
}

fn options(context: Context, agent: Option<String>, max_turns: Option<u32>) -> RunOptions {
    let mode = context.mode.map(RunOptions::from).unwrap_or_default();
    let given = |name: &String| !name.is_empty();
    RunOptions {
        model: context.model_name.or(context.model).filter(given),
        agent: context.agent_name.filter(|name| given(name) && name != LEAD_AGENT).or(agent),
        thinking: context.thinking_enabled.or(mode.thinking),
        effort: context.reasoning_effort.or(mode.effort),
        plan: context.is_plan_mode.unwrap_or(mode.plan),
        subagents: context.subagent_enabled.unwrap_or(mode.subagents),
        unattended: context.disable_clarification.unwrap_or(false),
        max_turns,
        max_concurrent_subagents: context.max_concurrent_subagents,
        max_total_subagents: context.max_total_subagents,
        timeout_seconds: context.timeout_seconds.map(Into::into),
        priority: context.priority.unwrap_or(0),
    }
}

impl Default for Kept {
    fn default() -> Self {
        let (assistant_id, stream_mode) = (LEAD_AGENT.into(), vec![StreamMode::Values]);
        Self {
            assistant_id,
            metadata: Map::new(),
            multitask_strategy: Strategy::Reject,
            stream_mode,
            stream_subgraphs: false,
        }
    }
}

impl Kept {
    /// A run that was not started over HTTP gets the defaults.
    pub fn of(record: &RunRecord) -> Self {
        Self::deserialize(&record.request).unwrap_or_default()
    }
}

impl StreamMode {
    /// Python's SDK repeats the key; JavaScript's sends a JSON list.
    pub fn from_query(query: &Query) -> Result<Vec<Self>> {
        let listed = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| vec![Value::from(text)]);
        typed(query.all("stream_mode").flat_map(listed).collect())
    }
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Vec<StreamMode>, D::Error> {
    let modes = match Value::deserialize(deserializer)? {
        Value::Array(modes) if modes.is_empty() => return Ok(Kept::default().stream_mode),
        modes @ Value::Array(_) => modes,
        one => Value::Array(vec![one]),
    };
    Vec::deserialize(modes).map_err(serde::de::Error::custom)
}
