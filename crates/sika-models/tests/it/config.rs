//! Reading an entry of `models:`.

use serde_json::{Value, json};
use sika_core::{Draft, ModelProfile, Pricing};
use sika_models::{Http, ModelConfig, connect};

use crate::fixtures::{KEY, hello, load, says, with};
use crate::server::Server;

fn entry(more: Value) -> Value {
    with(json!({"name": "main", "use": "langchain_openai:ChatOpenAI", "model": "m"}), more)
}

fn profile(entry: Value) -> ModelProfile {
    connect(&load(entry), &Http::new()).profile().clone()
}

#[test]
fn substituted_strings_and_aliases_are_read() {
    let entry = entry(json!({
        "api_base": "https://ann:secret@example.com:8443/v1", "max_tokens": "4096", "max_retries": "2", "request_timeout": 600.0,
        "context_window": 8000.0, "supports_vision": "True", "description": null, "output_version": "responses/v1",
        "pricing": {"input_per_million": "2.5", "output_per_million": 10},
    }));
    let expected = ModelProfile {
        name: "main".into(),
        provider: "example.com:8443".into(),
        context_window: Some(8000),
        max_output_tokens: Some(4096),
        vision: true,
        pricing: Some(Pricing { input_per_million: 2.5, output_per_million: 10.0, ..Pricing::default() }),
        max_retries: Some(2),
    };
    assert_eq!(profile(entry), expected);
}

#[test]
fn the_window_defaults_by_family() {
    for (model, window) in
        [("gpt-4o-mini", Some(128_000)), ("anthropic/claude-sonnet-4", Some(200_000)), ("mine", None)]
    {
        assert_eq!(profile(entry(json!({"model": model}))).context_window, window);
    }
}

#[test]
fn an_unknown_key_is_named_with_its_likely_spelling() {
    let mut warnings = Vec::new();
    let entry = entry(json!({"suports_vision": true, "logit_bias": {}, "when_thinking_enabled": {"extrabody": {}}}));
    ModelConfig::from_value(entry, &mut warnings, &|_| None).unwrap();
    let expected = [
        "model `main`: unknown key `extrabody` is ignored; did you mean `extra_body`?",
        "model `main`: unknown key `suports_vision` is ignored; did you mean `supports_vision`?",
        "model `main`: unknown key `logit_bias` is ignored; fields for the provider go under `extra_body`",
    ];
    assert_eq!(warnings, expected);
}

#[test]
fn a_refusal_names_its_reason_and_no_secret() {
    let claude = "deerflow.models.claude_provider:ClaudeChatModel";
    for (more, reason) in [
        (json!({"use": "deerflow.models.openai_codex_provider:CodexChatModel"}), "login of the Codex CLI"),
        (json!({"use": claude}), "login of Claude Code"),
        (json!({"use": claude, "api_key": "sk-ant-oat01-secret"}), "login of Claude Code"),
        (json!({"use": "my.models:Mine"}), "cannot load Python classes"),
        (json!({"model": null}), "`model` is missing"),
        (json!({"base_url": "https://ann:secret@<gateway>/v1"}), "`base_url` must be"),
        (json!({"use": "azure"}), "`base_url` must be"),
        (json!({"max_tokens": "many"}), "`max_tokens` must be a whole number"),
        (json!({"timeout": -1}), "`timeout` must be a number"),
        (json!({"extra_body": []}), "`extra_body` must be a mapping"),
        (json!({"api_key": "secret\nsecret"}), "a character that HTTP does not allow"),
    ] {
        let message = ModelConfig::from_value(entry(more), &mut Vec::new(), &|_| None).unwrap_err().to_string();
        assert!(
            message.starts_with("model `main`: ") && message.contains(reason) && !message.contains("secret"),
            "{message}"
        );
    }
    let config = load(entry(json!({"use": claude, "api_key": KEY, "base_url": format!("https://{KEY}@example.com")})));
    assert!(!format!("{config:?}").contains(KEY));
}

#[tokio::test]
async fn a_missing_key_comes_from_the_variable_of_the_class() {
    let server = Server::always(says("Hi")).await;
    let entry = entry(json!({"use": "langchain_deepseek:ChatDeepSeek", "base_url": server.url}));
    let config = ModelConfig::from_value(entry, &mut Vec::new(), &|name| Some(format!("{name}\n"))).unwrap();
    Draft::unseen(&*connect(&config, &Http::new()), &hello()).await.unwrap();
    assert_eq!(server.last().headers["authorization"], "Bearer DEEPSEEK_API_KEY");
}
