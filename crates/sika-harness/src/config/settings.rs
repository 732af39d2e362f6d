//! The keys of `config.yaml` and their defaults. `docs/config.md` explains them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use sika_browse::WebConfig;
use sika_export::SpeechConfig;
use sika_sandbox::SandboxConfig;

use super::Guardrails;
use crate::skills::SkillSettings;

/// Declares a section whose every key has a default.
macro_rules! section {
    ($(#[$meta:meta])* $name:ident { $($(#[$key_meta:meta])* $key:ident: $kind:ty = $default:expr),* $(,)? }) => {
                #[derive(Clone, Debug, serde::Deserialize, schemars::JsonSchema)]
        $(#[$meta])*

        #[serde(default)]
        pub struct $name { $($(#[$key_meta])* pub $key: $kind),* }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default),* }
            }
        }
    };
}
pub(crate) use section;

section!(Settings {
    log_level: String = "info".into(),
    /// Taken out and checked by the adapters, which know each provider's keys.
    models: Vec<Value> = Vec::new(),
    model_roles: Roles = Roles::default(),
    model_routing: Routing = Routing::default(),
    model_fallbacks: Vec<String> = Vec::new(),
    llm_call: Retries = Retries::default(),
    circuit_breaker: Breaker = Breaker::default(),
    token_budget: Budget = Budget::default(),
    /// The most model turns in one run.
    max_recursion_limit: u32 = 5000,
    runs: Runs = Runs::default(),
    /// The file, shell and web tools to offer; all of them if absent.
    tools: Option<Vec<ToolEntry>> = None,

    sandbox: SandboxConfig = SandboxConfig::default(),
    web: WebConfig = WebConfig::default(),
    mcp: sika_mcp::Limits = sika_mcp::Limits::default(),
    tool_search: ToolSearch = ToolSearch::default(),
    speech: SpeechConfig = SpeechConfig::default(),
    uploads: Uploads = Uploads::default(),
    tool_output: ToolOutputLimits = ToolOutputLimits::default(),
    read_before_write: Switch = Switch::default(),
    loop_detection: Loops = Loops::default(),
    guardrails: Guardrails = Guardrails::default(),
    summarization: Summarization = Summarization::default(),
    title: Titles = Titles::default(),
    memory: crate::memory::MemorySettings = Default::default(),
    subagents: Subagents = Subagents::default(),
    skills: SkillSettings = SkillSettings::default(),
    research: crate::research::ResearchSettings = Default::default(),
    citations: crate::citations::CitationSettings = Default::default(),
    auth: Auth = Auth::default(),
    agents_api: Switch = Switch::default(),
    /// Whether clients are told to show usage. It is always counted.
    token_usage: Switch = Switch::default(),
    suggestions: Suggestions = Suggestions::default(),
    input_polish: Polish = Polish::default(),
});

section!(Switch { enabled: bool = true });

section!(ToolSearch {
    /// Whether MCP tools are deferred. If absent, they are once their schemas pass the threshold.
    enabled: Option<bool> = None,
    threshold_tokens: u64 = 3000,
    auto_promote_top_k: usize = 3,
});

section!(Auth { local: LocalAuth = LocalAuth::default() });

section!(LocalAuth { allow_registration: bool = false });

section!(Suggestions { enabled: bool = true, max_suggestions: usize = 3 });

section!(Polish { enabled: bool = true, max_chars: usize = 4000, model_name: Option<String> = None });

section!(Roles {
    planning: Option<String> = None,
    execution: Option<String> = None,
    review: Option<String> = None,
    chores: Option<String> = None,
});

section!(
    /// On once it names a model. A tier that names none gets the model that the run would have had.
    Routing {
        enabled: bool = true,
        cheap: Option<String> = None,
        middle: Option<String> = None,
        strong: Option<String> = None,
    }
);

section!(Retries {
    /// For each provider; 0 is no limit.
    max_concurrent_calls: usize = 0,
    retry_max_attempts: u32 = 5,
    retry_base_delay_ms: u64 = 1000,
    retry_cap_delay_ms: u64 = 8000,
});

section!(Breaker { failure_threshold: u32 = 5, recovery_timeout_sec: u64 = 60 });

section!(
    /// On once it sets a limit, unless `enabled` is false.
    Budget {
        enabled: Option<bool> = None,
        max_tokens: Option<u64> = None,
        max_input_tokens: Option<u64> = None,
        max_output_tokens: Option<u64> = None,
        max_cost: Option<f64> = None,
        thread_max_tokens: Option<u64> = None,
        thread_max_cost: Option<f64> = None,
        warn_threshold: f64 = 0.8,
        hard_stop_threshold: f64 = 1.0,
    }
);

section!(Runs { max_concurrent: usize = 4096, timeout_seconds: u64 = 24 * 3600 });

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ToolEntry {
    pub name: String,
    pub group: Option<String>,
}

section!(Uploads { max_files: usize = 10, max_file_size: u64 = 50 << 20, max_total_size: u64 = 100 << 20 });

section!(ToolOutputLimits {
    enabled: bool = true,
    externalize_min_chars: usize = 12_000,
    preview_head_chars: usize = 2000,
    preview_tail_chars: usize = 1000,
    exempt_tools: Vec<String> = vec!["read_file".into()],
    tool_overrides: BTreeMap<String, usize> = BTreeMap::new(),
});

section!(Loops { enabled: bool = true, warn_threshold: usize = 3, hard_limit: usize = 5, window_size: usize = 20 });

section!(Summarization {
    enabled: bool = true,
    model_name: Option<String> = None,
    /// Besides a nearly full window.
    trigger: Vec<Size> = Vec::new(),
    keep: Size = Size { unit: Unit::Messages, value: 20.0 },
    summary_prompt: Option<String> = None,
});

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub struct Size {
    #[serde(rename = "type")]
    pub unit: Unit,
    pub value: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Tokens,
    Messages,
    Fraction,
}

section!(Titles {
    enabled: bool = true,
    max_words: usize = 6,
    max_chars: usize = 60,
    model_name: Option<String> = None,
    prompt_template: Option<String> = None,
});

section!(Subagents {
    max_concurrent: usize = 3,
    max_total_per_run: u32 = 50,
    timeout_seconds: u64 = 1800,
    max_turns: u32 = 150,
    token_budget: Budget = Budget::default(),
    /// Changes to built-in and custom sub-agents.
    agents: BTreeMap<String, Subagent> = BTreeMap::new(),
    custom_agents: BTreeMap<String, Subagent> = BTreeMap::new(),
});

section!(Subagent {
    description: Option<String> = None,
    system_prompt: Option<String> = None,
    tools: Option<Vec<String>> = None,
    disallowed_tools: Option<Vec<String>> = None,
    skills: Option<Vec<String>> = None,
    model: Option<String> = None,
    max_turns: Option<u32> = None,
    timeout_seconds: Option<u64> = None,
    token_budget: Option<Budget> = None,
});

impl Subagent {
    /// The model that it names, unless it inherits one.
    pub(crate) fn own_model(&self) -> Option<&String> {
        self.model.as_ref().filter(|model| *model != "inherit")
    }
}

impl Settings {
    /// Refuses values that cannot work together.
    pub(super) fn check(&self, has_model: impl Fn(&str) -> bool) -> Result<(), String> {
        let (roles, routing, subagents) = (&self.model_roles, &self.model_routing, &self.subagents);
        let named = [
            ("model_roles", vec![&roles.planning, &roles.execution, &roles.review, &roles.chores]),
            ("model_routing", vec![&routing.cheap, &routing.middle, &routing.strong]),
            ("summarization.model_name", vec![&self.summarization.model_name]),
            ("memory.model_name", vec![&self.memory.model_name]),
            ("title.model_name", vec![&self.title.model_name]),
            ("input_polish.model_name", vec![&self.input_polish.model_name]),
        ];
        let children =
            subagents.agents.values().chain(subagents.custom_agents.values()).filter_map(Subagent::own_model);
        let mut named =
            (named.iter().flat_map(|(key, names)| names.iter().copied().flatten().map(|name| (*key, name))))
                .chain(self.model_fallbacks.iter().map(|name| ("model_fallbacks", name)))
                .chain(children.map(|name| ("subagents", name)));
        if let Some((key, name)) = named.find(|(_, name)| !has_model(name)) {
            return Err(format!("`{key}` names the model `{name}`, which is not under `models`"));
        }

        let fractions = self.summarization.trigger.iter().filter(|size| size.unit == Unit::Fraction);
        let Budget { warn_threshold, hard_stop_threshold, .. } = self.token_budget;
        let conditions = [
            (
                [warn_threshold, hard_stop_threshold].iter().all(|share| (0.0..=1.0).contains(share)),
                "the thresholds in `token_budget` are shares from 0 to 1, such as 0.8",
            ),
            (self.max_recursion_limit > 0, "`max_recursion_limit` must be at least 1"),
            (self.runs.max_concurrent > 0 && self.runs.timeout_seconds > 0, "the limits in `runs` must be at least 1"),
            (subagents.max_concurrent > 0, "`subagents.max_concurrent` must be at least 1"),
            (self.llm_call.retry_max_attempts > 0, "`llm_call.retry_max_attempts` must be at least 1"),
            (self.loop_detection.hard_limit > 1, "`loop_detection.hard_limit` must be at least 2"),
            (
                self.summarization.trigger.iter().all(|size| size.value > 0.0),
                "a `summarization.trigger` must be above 0",
            ),
            (
                fractions.clone().all(|size| size.value <= 1.0),
                "a fraction in `summarization.trigger` must be at most 1",
            ),
        ];
        if let Some((_, problem)) = conditions.iter().find(|(holds, _)| !holds) {
            return Err((*problem).into());
        }
        self.memory.check()?;
        crate::subagents::check(subagents)?;
        crate::guard::Policy::new(&self.guardrails).map(drop)
    }
}
