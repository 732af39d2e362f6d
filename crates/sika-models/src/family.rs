//! What is known of a model from its name, whoever serves it.

/// How a model is told to think.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Thinking {
    /// It is not known to think.
    Unknown,
    /// On or off.
    Switch,
    /// By a number of tokens.
    Budget,
    /// By a level of effort.
    Effort,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Maker {
    Other,
    OpenAi,
    Anthropic,
    Google,
    Alibaba,
    ByteDance,
}

#[derive(Clone, Copy, Debug)]
pub struct Family {
    pub maker: Maker,
    /// In tokens of input, where the provider sets some aside for output.
    pub window: Option<u64>,
    /// The limit on output to ask for where the API demands one, or would set a low one itself.
    pub output: u64,
    pub vision: bool,
    pub thinking: Thinking,
    /// Whether it refuses to be told not to think.
    pub always_thinks: bool,
    /// Whether it refuses a thinking budget.
    pub adaptive_only: bool,
    /// Its words for the four levels of effort, where it refuses some of the vendor's.
    pub efforts: Option<[&'static str; 4]>,
    /// Whether OpenAI lets it reason and call tools only over Responses.
    pub needs_responses: bool,
    /// Whether it refuses most temperatures, so that only a configured one is sent.
    pub fixed_temperature: bool,
    /// Whether Anthropic's API can hold it to a schema.
    pub output_format: bool,
    /// Whether its signed thinking is valid only after the prompt that it followed.
    pub binds_thinking: bool,
    /// See the vendor's field of this name.
    pub reasoning_filler: Option<&'static str>,
}

const UNKNOWN: Family = Family {
    maker: Maker::Other,
    window: None,
    output: 8_192,
    vision: false,
    thinking: Thinking::Unknown,
    always_thinks: false,
    adaptive_only: false,
    efforts: None,
    needs_responses: false,
    fixed_temperature: false,
    output_format: false,
    binds_thinking: false,
    reasoning_filler: None,
};
const GPT: Family = Family { maker: Maker::OpenAi, vision: true, ..UNKNOWN };
const GPT_REASONING: Family = Family { thinking: Thinking::Effort, fixed_temperature: true, ..GPT };
const GPT_5_4: Family = Family { needs_responses: true, ..GPT_REASONING };
const CLAUDE_3: Family = Family { maker: Maker::Anthropic, vision: true, ..UNKNOWN }.of(200_000);
const CLAUDE_4: Family = Family { thinking: Thinking::Budget, output: 32_000, ..CLAUDE_3 };
const CLAUDE_4_5: Family = Family { output_format: true, ..CLAUDE_4 };
const CLAUDE_4_6: Family = Family { thinking: Thinking::Effort, ..CLAUDE_4_5 }.of(1_000_000);
const CLAUDE_4_7: Family = Family { adaptive_only: true, fixed_temperature: true, ..CLAUDE_4_6 };
const CLAUDE_5: Family = Family { binds_thinking: true, ..CLAUDE_4_7 };
const GEMINI_2: Family = Family { maker: Maker::Google, vision: true, ..UNKNOWN }.of(1_048_576);
const THINKER: Family = Family { thinking: Thinking::Switch, ..UNKNOWN };
const SEEING_THINKER: Family = Family { vision: true, ..THINKER };
const KIMI: Family = Family { reasoning_filler: Some(" "), fixed_temperature: true, ..SEEING_THINKER }.of(262_144);
const DOUBAO: Family = Family { maker: Maker::ByteDance, output: 16_384, ..SEEING_THINKER }.of(224_000);
const QWEN: Family = Family { maker: Maker::Alibaba, ..THINKER }.of(991_808);
const NO_MEDIUM: Option<[&str; 4]> = Some(["low", "low", "high", "high"]);
const GLM_5_3: Family = Family { always_thinks: true, efforts: NO_MEDIUM, ..THINKER }.of(1_000_000);

/// The first row with a matching prefix wins. Names are in lower case, with `-` for `.`.
const FAMILIES: &[(&[&str], Family)] = &[
    (&["gpt-4-1"], GPT.of(1_047_576)),
    (&["gpt-4o", "gpt-4-turbo", "gpt-5-chat"], GPT.of(128_000)),
    (&["gpt-5-4-mini", "gpt-5-4-nano"], GPT_5_4.of(272_000)),
    (&["gpt-5-4", "gpt-5-5", "gpt-5-6", "gpt-6"], GPT_5_4.of(922_000)),
    (&["gpt-5"], GPT_REASONING.of(272_000)),
    (&["o1", "o3", "o4"], GPT_REASONING.of(200_000)),
    (&["gpt-oss"], Family { thinking: Thinking::Effort, ..UNKNOWN }.of(131_072)),
    (&["claude-3-7", "claude-sonnet-4-0", "claude-sonnet-4-2", "claude-opus-4-0", "claude-opus-4-1"], CLAUDE_4),
    (&["claude-opus-4-2", "claude-sonnet-4$", "claude-opus-4$"], CLAUDE_4),
    (&["claude-3-5"], CLAUDE_3),
    (&["claude-3"], Family { output: 4_096, ..CLAUDE_3 }),
    (&["claude-sonnet-4-5", "claude-opus-4-5", "claude-haiku-4-5"], CLAUDE_4_5),
    (&["claude-sonnet-4-6", "claude-opus-4-6"], CLAUDE_4_6),
    (&["claude-sonnet-4", "claude-opus-4"], CLAUDE_4_7),
    (&["claude-sonnet-5$", "claude-opus-5$", "claude-haiku"], CLAUDE_5),
    (
        &["claude-sonnet", "claude-opus", "claude-fable", "claude-mythos"],
        Family { always_thinks: true, efforts: Some(["low", "low", "medium", "high"]), ..CLAUDE_5 },
    ),
    (&["claude"], CLAUDE_4),
    (&["gemini-2-5-pro"], Family { thinking: Thinking::Budget, always_thinks: true, ..GEMINI_2 }),
    (&["gemini-2-5"], Family { thinking: Thinking::Budget, ..GEMINI_2 }),
    (&["gemini-1", "gemini-2"], GEMINI_2),
    (&["gemini"], Family { thinking: Thinking::Effort, fixed_temperature: true, ..GEMINI_2 }),
    (&["deepseek-v4", "deepseek-flash"], Family { reasoning_filler: Some(""), ..THINKER }.of(1_000_000)),
    (
        &["deepseek-chat", "deepseek-reasoner", "deepseek-v3"],
        Family { reasoning_filler: Some(""), ..THINKER }.of(128_000),
    ),
    (&["doubao-seed-2"], Family { output: 32_000, ..DOUBAO }),
    (&["doubao-seed"], DOUBAO),
    (&["kimi-k2-thinking"], Family { vision: false, always_thinks: true, ..KIMI }),
    (&["kimi-k2-5", "kimi-k2-6"], KIMI),
    (&["kimi-k2-7"], Family { always_thinks: true, ..KIMI }),
    (&["kimi-k3"], Family { always_thinks: true, efforts: NO_MEDIUM, ..KIMI }.of(1_048_576)),
    (&["kimi-k2"], UNKNOWN.of(131_072)),
    (&["qwen-plus", "qwen-flash", "qwen3-7-max"], QWEN),
    (&["qwen3-5-plus", "qwen3-6-plus", "qwen3-7-plus", "qwen3-8-max", "qwen4-max"], Family { vision: true, ..QWEN }),
    (&["qwen3-5-flash", "qwen3-6-flash", "qwen3-7-flash", "qwen3-8-flash"], Family { vision: true, ..QWEN }),
    (&["qwen3-max"], QWEN.of(258_048)),
    (&["glm-4-6v", "glm-4-5v", "glm-5v"], SEEING_THINKER),
    (&["glm-5-3-flash", "glm-5-4"], Family { vision: true, ..GLM_5_3 }),
    (&["glm-5-3"], GLM_5_3),
    (&["glm-5-2"], THINKER.of(1_000_000)),
    (&["glm-4-6", "glm-4-7", "glm-5"], THINKER.of(200_000)),
    (&["glm-4-5"], THINKER.of(128_000)),
    (&["minimax-m3-1"], Family { always_thinks: true, ..SEEING_THINKER }.of(512_000)),
    (&["minimax-m3"], SEEING_THINKER.of(512_000)),
    (&["minimax-m2"], Family { always_thinks: true, ..THINKER }.of(204_800)),
    (&["mimo"], Family { reasoning_filler: Some(""), ..THINKER }),
];

impl Family {
    const fn of(self, window: u64) -> Self {
        Self { window: Some(window), ..self }
    }

    /// Whether its prompt is cached only where the request marks it.
    pub fn wants_cache_markers(self) -> bool {
        matches!(self.maker, Maker::Anthropic | Maker::Alibaba)
    }

    pub fn named(model: &str) -> Self {
        // The `$` lets a row match a whole name.
        let name = model.rsplit('/').next().unwrap_or(model).to_lowercase().replace('.', "-") + "$";
        let row = FAMILIES.iter().find(|(prefixes, _)| prefixes.iter().any(|prefix| name.starts_with(prefix)));
        row.map_or(UNKNOWN, |(_, family)| *family)
    }
}
