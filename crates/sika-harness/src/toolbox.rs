//! The working tools that the config offers.

use std::sync::Arc;

use sika_core::Tool;
use sika_sandbox::Sandboxes;

use crate::config::Settings;

pub struct Offer {
    pub tool: Arc<dyn Tool>,
    /// A custom agent picks tools by group. One without a group is always offered.
    pub group: Option<String>,
}

/// The configured file and shell tools, `present_files`, then the program's own.
pub fn offers(settings: &Settings, sandboxes: &Arc<Sandboxes>, own: Vec<Arc<dyn Tool>>) -> Result<Vec<Offer>, String> {
    let built_in = sika_tools::file_and_shell_tools(sandboxes.clone());
    let names: Vec<&str> = built_in.iter().map(|tool| tool.spec().name.as_str()).collect();
    if let Some(entry) = settings.tools.iter().flatten().find(|entry| !names.contains(&entry.name.as_str())) {
        return Err(format!("`tools` names `{}`; the tools are {}", entry.name, names.join(", ")));
    }
    let mut offers = Vec::new();
    for tool in built_in {
        let name = tool.spec().name.as_str();
        let usual_group = match name {
            "present_files" => None,
            "bash" => Some("bash"),
            "write_file" | "str_replace" => Some("file:write"),
            _ => Some("file:read"),
        };
        let entry = settings.tools.iter().flatten().find(|entry| entry.name == name);
        let is_replaced = own.iter().any(|own| own.spec().name == name);
        if !is_replaced && (entry.is_some() || settings.tools.is_none() || usual_group.is_none()) {
            let group = entry.and_then(|entry| entry.group.as_deref()).or(usual_group).map(str::to_owned);
            offers.push(Offer { tool, group });
        }
    }
    offers.extend(own.into_iter().map(|tool| Offer { tool, group: None }));
    Ok(offers)
}
