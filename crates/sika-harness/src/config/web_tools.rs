//! Turns DeerFlow's entries for web tools into providers under `web`.

use serde_json::{Map, Value, json};
use sika_browse::{Job, Provider};

/// Lets a provider be given by its name alone, and one provider in place of a list.
pub fn spell_out(web: &mut Map<String, Value>) {
    for job in Job::ALL {
        let entries = match web.shift_remove(job.key()).unwrap_or_default() {
            Value::Array(entries) => entries,
            Value::Null => Vec::new(),
            entry => vec![entry],
        };
        let in_full = |entry: Value| if entry.is_string() { json!({"provider": entry}) } else { entry };
        web.insert(job.key().into(), entries.into_iter().map(in_full).collect());
    }
}

/// The module and the job of a class such as `deerflow.community.tavily.tools:web_search_tool`.
pub fn named_by(class: &str) -> Option<(&str, Job)> {
    let (module, function) = class.strip_prefix("deerflow.community.")?.split_once(".tools:")?;
    Some((module, Job::ALL.into_iter().find(|job| function.strip_suffix("_tool") == Some(job.tool()))?))
}

/// Puts the entry's provider, with its options, first in the job's list.
pub fn select(module: &str, job: Job, entry: Value, web: &mut Map<String, Value>, warnings: &mut Vec<String>) {
    let name = match module {
        "ddg_search" | "image_search" => "duckduckgo",
        "jina_ai" => "jina",
        other => other,
    };
    if !serde_json::from_value::<Provider>(name.into()).is_ok_and(|provider| provider.does(job)) {
        let (tool, key) = (job.tool(), job.key());
        return warnings.push(format!("Sika has no {module} provider; {tool} uses `web.{key}` or its default"));
    }
    let mut provider = json!({"provider": name});
    for (key, value) in entry.as_object().into_iter().flatten() {
        match (key.as_str(), value.as_str()) {
            ("name" | "group", _) | ("backend", Some("auto" | "duckduckgo")) => {}
            ("trust_env" | "spellcheck", _) if value == true => {}
            ("proxy", _) => drop(web.entry("proxy").or_insert(value.clone())),
            ("country", _) => provider["region"] = value.clone(),
            ("search_lang", _) => provider["language"] = value.clone(),
            _ => provider[key] = value.clone(),
        }
    }
    if let Some(Value::Array(providers)) = web.get_mut(job.key()) {
        // DeerFlow's example config names Jina, which is often out of reach or over its free rate.
        if job == Job::Fetch && providers.is_empty() {
            providers.push(json!({"provider": "direct"}));
        }
        providers.insert(0, provider);
    }
}
