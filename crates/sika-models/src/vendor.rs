//! How providers differ, as data. What follows a model from host to host is in `family`.

use reqwest::Url;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
}

#[derive(Debug)]
pub struct Vendor {
    /// Selects it as the value of `use:`.
    pub id: &'static str,
    /// As people know it.
    pub name: &'static str,
    /// So do these Python classes, unless the base URL belongs to another vendor.
    pub classes: &'static [&'static str],
    /// Its domains, subdomains included.
    pub hosts: &'static [&'static str],
    pub api: Api,
    pub base_url: &'static str,
    /// Its variables are `<PREFIX>_API_KEY`, `<PREFIX>_BASE_URL`, `<PREFIX>_MODEL` and the like.
    pub prefixes: &'static [&'static str],
    /// The model that a bare key stands for.
    pub default_model: Option<&'static str>,
    /// The header for the key, where it is not a bearer token.
    pub key_header: Option<&'static str>,
    pub limit_field: &'static str,
    /// Its words for minimal, low, medium and high effort.
    pub efforts: [&'static str; 4],
    /// The body fields that turn thinking on or off, for an entry that names none.
    pub switch: Option<fn(bool) -> Value>,
    /// Body fields for every request.
    pub body: Option<fn() -> Value>,
    /// What stands in for absent reasoning, where every past reply must carry some.
    pub reasoning_filler: Option<&'static str>,
    /// Whether it takes a JSON Schema for the reply, or only a request for JSON.
    pub json_schema: bool,
    pub cache_key: bool,
    /// Whether it hands cache markers on to the models that need them.
    pub cache_markers: bool,
    /// Whether effort is `reasoning.effort` in place of `reasoning_effort`.
    pub nested_effort: bool,
    /// Whether call ids must be nine letters or digits.
    pub short_ids: bool,
    pub stream_options: bool,
    /// Whether a piece of streamed reasoning may start by repeating all that came before.
    pub repeats_reasoning: bool,
    /// Whether calls and their results travel as text, and a reply that may hold one cannot stream.
    pub written_calls: bool,
}

pub const COMPATIBLE: Vendor = Vendor {
    id: "openai-compatible",
    name: "OpenAI-compatible server",
    classes: &["ChatOpenAI", "PatchedChatOpenAI"],
    hosts: &[],
    api: Api::Chat,
    base_url: "https://api.openai.com/v1",
    prefixes: &["OPENAI"],
    default_model: Some("gpt-6.1-terra"),
    key_header: None,
    limit_field: "max_tokens",
    efforts: ["low", "low", "medium", "high"],
    switch: None,
    body: None,
    reasoning_filler: None,
    json_schema: true,
    cache_key: false,
    cache_markers: false,
    nested_effort: false,
    short_ids: false,
    stream_options: true,
    repeats_reasoning: false,
    written_calls: false,
};

const PLAIN: Vendor = Vendor { classes: &[], default_model: None, ..COMPATIBLE };
const OPENAI: Vendor = Vendor {
    id: "openai",
    name: "OpenAI",
    hosts: &["api.openai.com"],
    limit_field: "max_completion_tokens",
    cache_key: true,
    ..PLAIN
};
/// The dialect that most Chinese vendors share.
const THINKING_TYPE: Vendor = Vendor {
    switch: Some(|on| json!({"thinking": {"type": if on { "enabled" } else { "disabled" }}})),
    json_schema: false,
    ..PLAIN
};
/// Without `tool_stream`, a long argument is held back until it is whole, which looks like a stall.
const GLM: Vendor =
    Vendor { default_model: Some("glm-5.2"), body: Some(|| json!({"tool_stream": true})), ..THINKING_TYPE };
const SELF_HOSTED: Vendor =
    Vendor { switch: Some(|on| json!({"chat_template_kwargs": {"enable_thinking": on}})), ..PLAIN };

/// In the order in which keys in the environment become models.
pub static VENDORS: &[Vendor] = &[
    COMPATIBLE,
    OPENAI,
    Vendor {
        id: "anthropic",
        name: "Anthropic",
        classes: &["ChatAnthropic", "ClaudeChatModel"],
        hosts: &["api.anthropic.com"],
        api: Api::Anthropic,
        base_url: "https://api.anthropic.com",
        prefixes: &["ANTHROPIC"],
        default_model: Some("claude-sonnet-5-5"),
        key_header: Some("x-api-key"),
        ..PLAIN
    },
    Vendor {
        id: "gemini",
        name: "Google Gemini",
        classes: &["ChatGoogleGenerativeAI"],
        hosts: &["generativelanguage.googleapis.com"],
        api: Api::Gemini,
        base_url: "https://generativelanguage.googleapis.com",
        prefixes: &["GEMINI", "GOOGLE", "GOOGLE_GEMINI"],
        default_model: Some("gemini-flash-latest"),
        key_header: Some("x-goog-api-key"),
        ..PLAIN
    },
    Vendor {
        id: "deepseek",
        name: "DeepSeek",
        classes: &["ChatDeepSeek", "PatchedChatDeepSeek"],
        hosts: &["deepseek.com"],
        base_url: "https://api.deepseek.com/v1",
        prefixes: &["DEEPSEEK"],
        default_model: Some("deepseek-v4-pro"),
        reasoning_filler: Some(""),
        ..THINKING_TYPE
    },
    Vendor {
        id: "ark",
        name: "Volcengine Ark (Doubao)",
        hosts: &["volces.com", "bytepluses.com"],
        base_url: "https://ark.cn-beijing.volces.com/api/v3",
        prefixes: &["ARK", "VOLCENGINE"],
        default_model: Some("doubao-seed-2-1-turbo-260628"),
        efforts: ["minimal", "low", "medium", "high"],
        ..THINKING_TYPE
    },
    Vendor {
        id: "kimi",
        name: "Moonshot (Kimi)",
        hosts: &["moonshot.cn", "moonshot.ai", "kimi.com"],
        base_url: "https://api.moonshot.cn/v1",
        prefixes: &["MOONSHOT", "KIMI"],
        default_model: Some("kimi-k2.6"),
        // It takes an empty string for a missing one.
        reasoning_filler: Some(" "),
        cache_key: true,
        ..THINKING_TYPE
    },
    Vendor {
        id: "qwen",
        name: "Alibaba Cloud (Qwen)",
        hosts: &["aliyuncs.com"],
        base_url: "https://dashscope.aliyuncs.com/compatible-mode/v1",
        prefixes: &["DASHSCOPE", "QWEN"],
        default_model: Some("qwen3.7-plus"),
        switch: Some(|on| json!({"enable_thinking": on})),
        cache_markers: true,
        json_schema: false,
        ..PLAIN
    },
    Vendor {
        id: "glm",
        name: "Zhipu (GLM)",
        hosts: &["bigmodel.cn"],
        base_url: "https://open.bigmodel.cn/api/paas/v4",
        prefixes: &["ZHIPUAI", "ZHIPU", "GLM"],
        ..GLM
    },
    Vendor {
        id: "zai",
        name: "Z.ai (GLM)",
        hosts: &["z.ai"],
        base_url: "https://api.z.ai/api/paas/v4",
        prefixes: &["ZAI"],
        ..GLM
    },
    Vendor {
        id: "minimax",
        name: "MiniMax",
        classes: &["PatchedChatMiniMax"],
        hosts: &["minimax.io", "minimaxi.com", "minimax.chat"],
        base_url: "https://api.minimax.io/v1",
        prefixes: &["MINIMAX"],
        default_model: Some("MiniMax-M3"),
        body: Some(|| json!({"reasoning_split": true})),
        // Its models think unless told not to, and have different words for "on".
        switch: Some(|on| if on { json!({}) } else { json!({"thinking": {"type": "disabled"}}) }),
        repeats_reasoning: true,
        json_schema: false,
        ..PLAIN
    },
    Vendor {
        id: "openrouter",
        name: "OpenRouter",
        hosts: &["openrouter.ai"],
        base_url: "https://openrouter.ai/api/v1",
        prefixes: &["OPENROUTER"],
        default_model: Some("anthropic/claude-sonnet-4.6"),
        efforts: ["minimal", "low", "medium", "high"],
        // Models that always think refuse to be told not to.
        switch: Some(|on| if on { json!({"reasoning": {"enabled": true}}) } else { json!({}) }),
        cache_markers: true,
        nested_effort: true,
        ..PLAIN
    },
    Vendor {
        id: "azure",
        name: "Azure OpenAI",
        classes: &["AzureChatOpenAI"],
        hosts: &["openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"],
        base_url: "",
        prefixes: &["AZURE_OPENAI"],
        default_model: COMPATIBLE.default_model,
        key_header: Some("api-key"),
        // Dated API versions refuse the field.
        cache_key: false,
        ..OPENAI
    },
    Vendor {
        id: "mimo",
        name: "Xiaomi MiMo",
        classes: &["PatchedChatMiMo"],
        hosts: &["xiaomimimo.com"],
        base_url: "https://api.xiaomimimo.com/v1",
        prefixes: &["MIMO"],
        reasoning_filler: Some(""),
        ..THINKING_TYPE
    },
    Vendor {
        id: "stepfun",
        name: "StepFun",
        classes: &["PatchedChatStepFun"],
        hosts: &["stepfun.com", "stepfun.ai"],
        base_url: "https://api.stepfun.com/v1",
        prefixes: &["STEPFUN"],
        json_schema: false,
        ..PLAIN
    },
    Vendor {
        id: "mistral",
        name: "Mistral",
        classes: &["ChatMistralAI"],
        hosts: &["mistral.ai"],
        base_url: "https://api.mistral.ai/v1",
        prefixes: &["MISTRAL"],
        short_ids: true,
        stream_options: false,
        ..PLAIN
    },
    Vendor {
        id: "vllm",
        name: "vLLM",
        classes: &["VllmChatModel"],
        base_url: "http://localhost:8000/v1",
        prefixes: &["VLLM"],
        ..SELF_HOSTED
    },
    Vendor {
        id: "mindie",
        name: "MindIE",
        classes: &["MindIEChatModel"],
        base_url: "http://localhost:1025/v1",
        written_calls: true,
        json_schema: false,
        ..PLAIN
    },
    Vendor {
        id: "llama.cpp",
        name: "llama.cpp",
        base_url: "http://localhost:8080/v1",
        prefixes: &["LLAMA"],
        ..SELF_HOSTED
    },
    Vendor {
        id: "ollama",
        name: "Ollama",
        classes: &["ChatOllama"],
        api: Api::Ollama,
        base_url: "http://127.0.0.1:11434",
        prefixes: &["OLLAMA"],
        ..PLAIN
    },
];

pub type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A variable that is set to something.
pub fn variable(env: Env, name: &str) -> Option<String> {
    env(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Vendor {
    /// The vendor that a value of `use:` names.
    pub fn named(name: &str) -> Option<&'static Self> {
        let class = name.rsplit([':', '.']).next().unwrap_or(name);
        VENDORS.iter().find(|vendor| vendor.id == name || vendor.classes.contains(&class))
    }

    /// The vendor that serves this one's API at `url`.
    pub fn at(&'static self, url: &Url) -> &'static Self {
        VENDORS.iter().find(|vendor| vendor.api == self.api && vendor.is_home(url)).unwrap_or(self)
    }

    pub fn is_home(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        self.hosts
            .iter()
            .any(|domain| host.strip_suffix(domain).is_some_and(|sub| sub.is_empty() || sub.ends_with('.')))
    }

    pub fn key_in(&self, env: Env) -> Option<String> {
        self.first_set(env, &["API_KEY"])
    }

    /// Gateways with Anthropic's API often take a bearer token in place of a key. One from a
    /// subscription's login is not ours to use.
    pub fn token_in(&self, env: Env) -> Option<String> {
        self.first_set(env, &["AUTH_TOKEN"]).filter(|token| self.api == Api::Anthropic && !is_login(token))
    }

    pub fn url_in(&self, env: Env) -> Option<String> {
        let host = || self.first_set(env, &["HOST"]).filter(|_| self.api == Api::Ollama).map(ollama_url);
        self.first_set(env, &["BASE_URL", "API_BASE", "ENDPOINT"]).or_else(host)
    }

    pub fn model_in(&self, env: Env) -> Option<String> {
        self.first_set(env, &["MODEL", "DEPLOYMENT", "DEPLOYMENT_NAME"])
    }

    fn first_set(&self, env: Env, suffixes: &[&str]) -> Option<String> {
        let names = self.prefixes.iter().flat_map(|prefix| suffixes.iter().map(move |end| format!("{prefix}_{end}")));
        names.into_iter().find_map(|name| variable(env, &name))
    }
}

pub fn is_login(key: &str) -> bool {
    key.starts_with("sk-ant-oat")
}

/// `OLLAMA_HOST` is also the address that the server binds, so it may lack a scheme, host or port.
fn ollama_url(address: String) -> String {
    if address.contains("://") {
        return address.replace("://0.0.0.0", "://127.0.0.1");
    }
    let (host, port) = address.rsplit_once(':').filter(|_| !address.ends_with(']')).unwrap_or((&address, "11434"));
    format!("http://{}:{port}", if matches!(host, "" | "0.0.0.0" | "[::]") { "127.0.0.1" } else { host })
}
