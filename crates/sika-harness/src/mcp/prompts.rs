//! The servers' prompts, in the shape of skills.

use std::sync::Arc;

use serde_json::{Map, Value};
use sika_core::Run;
use sika_mcp::{Link, PromptArgument, PromptInfo};

use super::Toolset;
use super::tool::complaint;

impl Toolset {
    /// Each one's name, which is `server-prompt` in lower case with hyphens, and its description.
    pub fn prompts(&self) -> Vec<(String, String)> {
        let entry = |(name, _, info): (_, _, PromptInfo)| match info.arguments.is_empty() {
            true => (name, info.description),
            false => (name, format!("{} (after its name: {})", info.description, usage(&info))),
        };
        self.all_prompts().into_iter().map(entry).collect()
    }

    /// A prompt's text. `arguments` is a JSON object, `name=value` pairs, or words for the arguments in turn.
    pub async fn prompt(&self, run: &Run, name: &str, arguments: &str) -> Result<String, String> {
        let found = self.all_prompts().into_iter().find(|(known, ..)| known == name);
        let (_, link, info) = found.ok_or_else(|| format!("there is no prompt named `{name}`"))?;
        let values = read_arguments(&info.arguments, arguments.trim());
        if let Some(missing) = info.arguments.iter().find(|each| each.required && !values.contains_key(&each.name)) {
            return Err(format!("`{name}` needs `{}`. After its name, write: {}", missing.name, usage(&info)));
        }
        let text = async { self.setup.mcp.hub.session(&link, &run.workspace).await?.prompt(&info.name, values).await };
        text.await.map(|reply| reply.text()).map_err(|error| complaint(&link, &error))
    }

    fn all_prompts(&self) -> Vec<(String, Arc<Link>, PromptInfo)> {
        let mut all = Vec::new();
        for (link, catalogue) in &self.table().sources {
            for prompt in &catalogue.prompts {
                let name = format!("{} {}", link.config().name, prompt.name).to_lowercase();
                let words: Vec<&str> =
                    name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
                all.push((words.join("-"), link.clone(), prompt.clone()));
            }
        }
        all
    }
}

fn usage(prompt: &PromptInfo) -> String {
    prompt.arguments.iter().map(|each| format!("{}=...", each.name)).collect::<Vec<_>>().join(" ")
}

fn read_arguments(wanted: &[PromptArgument], text: &str) -> Map<String, Value> {
    let mut pairs: Vec<(String, String)> = Vec::new();
    let named = |word: &str| {
        let (name, value) = word.split_once('=').filter(|(name, _)| wanted.iter().any(|each| each.name == *name))?;
        Some((name.to_owned(), value.to_owned()))
    };
    if let Ok(object) = serde_json::from_str::<Map<String, Value>>(text)
        && object.keys().all(|name| wanted.iter().any(|each| each.name == *name))
    {
        pairs.extend(
            object.into_iter().map(|(name, value)| (name, value.as_str().map_or(value.to_string(), str::to_owned))),
        );
    } else if named(text).is_some() {
        for word in text.split(' ') {
            match (named(word), pairs.last_mut()) {
                (None, Some((_, value))) => value.extend([" ", word]),
                (pair, _) => pairs.extend(pair),
            }
        }
    } else {
        // Optional arguments take no words from required ones, and the last takes all that is left.
        let required: Vec<_> = wanted.iter().filter(|each| each.required).collect();
        let takers = if required.is_empty() { wanted.iter().take(1).collect() } else { required };
        let words = text.splitn(takers.len(), ' ').filter(|words| !words.is_empty());
        pairs.extend(takers.iter().zip(words).map(|(each, words)| (each.name.clone(), words.into())));
    }
    pairs.into_iter().map(|(name, value)| (name, value.into())).collect()
}
