//! Why an attempt failed: its kind, for the harness, and a message without secrets, for a person.

use std::error::Error;
use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;
use sika_core::{ModelError, ModelErrorKind as Kind};

use crate::ModelConfig;
use crate::http::authority;

const MAX_CAUSE_CHARS: usize = 400;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);
/// Shorter values are placeholders such as `none`, and masking them would garble the message.
const MIN_SECRET: usize = 5;

pub enum Fault {
    /// The provider said no: by its status, or by an error in a stream, which has none.
    Refused {
        status: Option<u16>,
        body: String,
        retry_after: Option<Duration>,
    },
    Unreachable(String),
    /// The stream ended before the reply did.
    Cut(Option<String>),
    Stalled,
    TooLarge,
    /// An event that is not in the API's format.
    Garbled(String),
    /// A whole body that is not.
    Foreign(String),
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        Self::Unreachable(root_cause(error))
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Garbled(error.to_string())
    }
}

pub fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}

impl Fault {
    pub fn reported(body: impl ToString) -> Self {
        Self::Refused { status: None, body: body.to_string(), retry_after: None }
    }

    pub fn explain(self, config: &ModelConfig, model: &str) -> ModelError {
        const AGAIN: &str = "Try again shortly.";
        const ADDRESS: &str = "Check `base_url`, which often ends in /v1, and `use`.";
        let mut wait = None;
        let (kind, what, cause, advice) = match self {
            Self::Refused { status, body, retry_after } => {
                let report = Report::read(status, &body);
                let kind = report.kind();
                wait = retry_after.or(report.retry_after()).map(|wait| wait.min(MAX_RETRY_AFTER));
                let (what, advice) = wording(kind, report.status, config);
                (kind, status.map_or(what.into(), |status| format!("{what} (HTTP {status})")), report.message, advice)
            }
            Self::Unreachable(cause) if cause.contains("certificate") => {
                let advice = "Check `base_url`, or name your network's certificate authority in SSL_CERT_FILE.".into();
                (Kind::Request, "could not be trusted".into(), cause, advice)
            }
            Self::Unreachable(cause) => {
                let advice = "Check `base_url`, the network and that the server is running.".into();
                (Kind::Transient, "could not be reached".into(), cause, advice)
            }
            Self::Cut(cause) => {
                (Kind::Transient, "broke off before its reply ended".into(), cause.unwrap_or_default(), AGAIN.into())
            }
            Self::Stalled => {
                let advice = "If it needs longer, raise its `stream_chunk_timeout`.".into();
                (Kind::Stalled, format!("sent nothing for {:?}", config.idle), String::new(), advice)
            }
            Self::TooLarge => {
                (Kind::Request, "sent a reply too large to keep".into(), String::new(), "Set its `max_tokens`.".into())
            }
            Self::Garbled(cause) => (Kind::Transient, "sent an unreadable event".into(), cause, AGAIN.into()),
            Self::Foreign(body) => {
                let report = Report::read(None, &body);
                let kind = report.named_kind().unwrap_or(Kind::Request);
                (kind, "did not answer as a model's API does".into(), report.message, ADDRESS.into())
            }
        };
        let cause = presentable(cause, &config.secrets);
        let cause = if cause.is_empty() { cause } else { format!(": {}", cause.trim_end_matches('.')) };
        let name = if config.name == model { format!("`{model}`") } else { format!("`{}` ({model})", config.name) };
        let message = format!("Model {name} at {} {what}{cause}. {advice}", authority(&config.base_url));
        ModelError { kind, message, retry_after: wait }
    }
}

fn wording(kind: Kind, status: Option<u16>, config: &ModelConfig) -> (&'static str, String) {
    let variable = format!("{}_API_KEY", config.vendor.prefixes.first().unwrap_or(&"OPENAI"));
    let (what, advice) = match (kind, status) {
        (Kind::Key, _) if !config.has_key => return ("needs a key", format!("Set its `api_key` or {variable}.")),
        (Kind::Key, _) => {
            return ("refused the key", format!("Check its `api_key` or {variable}, and the key's rights."));
        }
        (Kind::Quota, _) => ("is out of credit or quota", "Top up the account, or use another model."),
        (Kind::Rate, _) => ("is limiting the rate of requests", "Wait a little, or run fewer tasks at once."),
        (Kind::Overflow, _) => ("cannot fit the request", "Check its `context_window`, or start a new thread."),
        (Kind::Filter, _) => ("blocked the content", "Reword the request, or use another model."),
        (Kind::Request, Some(300..400)) => ("redirects elsewhere", "Set `base_url` to the final address."),
        (Kind::Request, Some(404 | 405)) => {
            ("was not found", "Check `model`, and `base_url`, which often ends in /v1.")
        }
        (Kind::Request, _) => ("refused the request", "Check the model's entry in the config."),
        (Kind::Transient | Kind::Stalled | Kind::Empty, _) => ("failed", "Try again shortly."),
    };
    (what, advice.into())
}

/// One bounded line without the secrets, whole or in part.
fn presentable(mut text: String, secrets: &[String]) -> String {
    let secrets = || secrets.iter().filter(|secret| secret.len() >= MIN_SECRET);
    for secret in secrets() {
        text = text.replace(secret, "[hidden]");
    }
    // Providers echo a key shortened, starred out in the middle or escaped.
    let leaks = |word: &str| {
        let starred = word.contains("***") && word.contains(char::is_alphanumeric);
        starred
            || word
                .as_bytes()
                .windows(12)
                .any(|part| secrets().any(|s| memchr::memmem::find(s.as_bytes(), part).is_some()))
    };
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.take(MAX_CAUSE_CHARS).map(|word| if leaks(word) { "[hidden]" } else { word });
    let line = line.collect::<Vec<_>>().join(" ");
    line.char_indices().nth(MAX_CAUSE_CHARS).map_or_else(|| line.clone(), |(end, _)| format!("{}…", &line[..end]))
}

pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let date = |name| httpdate::parse_http_date(header(name)?).ok();
    // The server's own clock, where it gives it, is the one that the date refers to.
    let until =
        || Some(date("retry-after")?.duration_since(date("date").unwrap_or_else(SystemTime::now)).unwrap_or_default());
    let millis = header("retry-after-ms").and_then(|text| seconds(text, 0.001));
    millis.or_else(|| seconds(header("retry-after")?, 1.0)).or_else(until)
}

fn seconds(number: &str, unit: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(number.parse::<f64>().ok()? * unit).ok()
}

/// What an error's text says about its kind, in lower case with spaces for `_` and `-`. The first
/// row that matches wins, so a row of exceptions precedes the rule.
#[rustfmt::skip]
const PHRASES: &[(Kind, &[&str])] = &[
    // No wait helps a single request that exceeds a per-minute allowance.
    (Kind::Overflow, &["request too large for"]),
    (Kind::Quota, &["perday", "limit: 0,"]),
    // Google and Alibaba word a per-minute limit as a spent quota.
    (Kind::Rate, &["perminute", "per minute", "retryinfo", "allocationquota", "allocated quota", "ratequota", "#token limit"]),
    (Kind::Quota, &[
        "insufficient quota", "insufficient user quota", "current quota", "quota exhausted", "quotaexceeded",
        "insufficient balance", "balance is insufficient", "balance is too low", "balance not enough",
        "not enough balance", "insufficient credit", "insufficient funds", "more credits", "out of credit",
        "available credits", "billing hard limit", "billing not active", "billing error", "payment required",
        "spending limit", "usage limit", "budget exceeded", "budget has been exceeded", "arrearage", "overdue",
        "setlimitexceeded", "余额不足", "欠费", "额度不足", "额度已用", "请充值",
    ]),
    (Kind::Rate, &[
        "rate limit", "ratelimit", "too many requests", "limit burst rate", "requestbursttoofast", "throttl",
        "resource exhausted", "please wait before", "并发", "频率", "限流",
    ]),
    (Kind::Overflow, &[
        "context length", "context window", "context size", "context limit", "maximum context", "max message tokens",
        "prompt is too long", "prompt too long", "input is too long", "input too long", "maximum prompt length",
        "maximum model length", "max model len", "input token count", "range of input length", "input length exceed",
        "too many tokens", "too many input tokens", "model token limit", "input tokens exceed", "prompt exceeds",
        "reduce the length", "request too large", "max seq len", "max new tokens` must be", "超长", "上下文长度",
    ]),
    (Kind::Filter, &[
        "content filter", "content policy", "content management policy", "usage policy", "content exists risk",
        "sensitivecontent", "sensitive content", "new sensitive", "data inspection failed", "datainspectionfailed",
        "inappropriate content", "considered high risk", "moderation", "safety system", "敏感",
    ]),
    (Kind::Key, &[
        "invalid api key", "incorrect api key", "api key not valid", "api key invalid", "api key expired",
        "invalid x api key", "invalidapikey", "authentication", "unauthenticated", "unauthorized",
        "permission error", "permission denied",
    ]),
    (Kind::Transient, &["overloaded", "server is busy", "try again later", "temporarily unavailable"]),
];

/// The numeric codes of MiniMax and GLM, which send them under any status.
const CODES: &[(Kind, &[u64])] = &[
    (Kind::Quota, &[1008, 1113, 2056]),
    (Kind::Key, &[1004, 2049]),
    (Kind::Filter, &[1026, 1027, 1301]),
    (Kind::Rate, &[1039, 1302, 1303, 1305]),
    (Kind::Overflow, &[1261]),
    (Kind::Request, &[2013]),
];

/// A provider's error, whatever shape its body has.
struct Report {
    status: Option<u16>,
    code: Option<u64>,
    message: String,
    /// What the phrases are looked for in.
    words: String,
    error: Value,
}

impl Report {
    fn read(status: Option<u16>, body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let json = json.get(0).unwrap_or(&json);
        let error = ["error", "base_resp", "detail"].iter().map(|key| &json[key]).find(|error| !error.is_null());
        let mut error = error.unwrap_or(json).clone();
        // Echoes of the model's output or of the request say nothing about the error.
        if let Some(fields) = error.as_object_mut() {
            fields.retain(|key, _| !matches!(key.as_str(), "failed_generation" | "input" | "request" | "body"));
        }
        let said = [&error["message"], &error["status_msg"], &error["msg"], &error[0]["msg"], &json["message"], &error];
        let mut message =
            said.iter().find_map(|text| text.as_str()).map_or_else(|| without_markup(body), str::to_owned);
        // OpenRouter wraps what the provider behind it said.
        if let Some(inner) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {inner}");
        }
        let number = |value: &Value| value.as_u64().or_else(|| value.as_str()?.parse().ok());
        let code = ["code", "status_code", "status", "http_code"].iter().find_map(|key| number(&error[key]));
        let details = if error.is_object() { error.to_string() } else { String::new() };
        let words = format!("{message} {details}").to_lowercase().replace(['_', '-'], " ");
        let status = status.or(code.filter(|code| (400..600).contains(code)).map(|code| code as u16));
        Self { status, code, message, words, error }
    }

    fn named_kind(&self) -> Option<Kind> {
        let by_phrase = PHRASES.iter().find(|(_, phrases)| phrases.iter().any(|phrase| self.words.contains(phrase)));
        let by_code = || CODES.iter().find(|(_, codes)| self.code.is_some_and(|code| codes.contains(&code)));
        by_phrase.map(|(kind, _)| *kind).or_else(|| by_code().map(|(kind, _)| *kind))
    }

    fn kind(&self) -> Kind {
        match (self.named_kind(), self.status) {
            (_, Some(402)) => Kind::Quota,
            (Some(Kind::Quota), _) => Kind::Quota,
            (_, Some(401)) => Kind::Key,
            (Some(Kind::Overflow), Some(429)) if !self.words.contains("request too large") => Kind::Rate,
            (Some(Kind::Transient) | None, Some(429)) => Kind::Rate,
            (Some(kind), _) => kind,
            (None, Some(403 | 407)) => Kind::Key,
            (None, Some(413)) => Kind::Overflow,
            (None, Some(451)) => Kind::Filter,
            (None, Some(408 | 409 | 424 | 425 | 498..)) => Kind::Transient,
            (None, Some(_)) => Kind::Request,
            (None, None) => {
                let ours = ["invalid request", "invalid argument", "invalid parameter", "bad request", "not found"];
                if ours.iter().any(|phrase| self.words.contains(phrase)) { Kind::Request } else { Kind::Transient }
            }
        }
    }

    /// Google's `RetryInfo`, or a sentence such as "try again in 1.5s".
    fn retry_after(&self) -> Option<Duration> {
        let mut details = self.error["details"].as_array().into_iter().flatten();
        let text = details.find_map(|detail| detail["retryDelay"].as_str()).or_else(|| {
            ["try again in ", "retry in ", "retry after "].iter().find_map(|lead| Some(self.words.split_once(lead)?.1))
        })?;
        let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let units = [("ms", 0.001), ("milli", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];
        seconds(number, units.iter().find(|(name, _)| unit.trim_start().starts_with(name))?.1)
    }
}

/// The text of a gateway's HTML error page.
fn without_markup(body: &str) -> String {
    if !body.trim_start().starts_with('<') {
        return body.to_owned();
    }
    let title = body.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
    let texts = || body.split('<').filter_map(|part| Some(part.split_once('>')?.1)).collect::<Vec<_>>().join(" ");
    title.map_or_else(texts, |(title, _)| title.to_owned())
}
