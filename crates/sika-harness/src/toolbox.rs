//! The working tools that the config offers.

use std::sync::Arc;

use sika_browse::KeepText;
use sika_core::{Tool, TypedTool};
use sika_sandbox::Sandboxes;
use sika_store::Store;

use crate::config::Config;
use crate::deliverables::{ExportTool, Exporter};
use crate::setup::stalled;

pub struct Offer {
    pub tool: Arc<dyn Tool>,
    /// A custom agent picks tools by group. One without a group is always offered.
    pub group: Option<String>,
}

/// The configured file, shell and web tools, `present_files`, then the program's own.
pub fn offers(
    config: &Config,
    store: &Store,
    sandboxes: &Arc<Sandboxes>,
    exporter: &Exporter,
    own: Vec<Arc<dyn Tool>>,
) -> Result<Vec<Offer>, String> {
    let listed = &config.settings.tools;
    let mut built_in = sika_tools::file_and_shell_tools(sandboxes.clone());
    built_in.push(ExportTool(exporter.clone(), sandboxes.clone()).into_tool());
    built_in.extend(sika_browse::web_tools(
        &config.settings.web,
        &|name| config.env.get(name),
        keep_in(store.clone()),
    )?);
    let names: Vec<&str> = built_in.iter().map(|tool| tool.spec().name.as_str()).collect();
    if let Some(entry) = listed.iter().flatten().find(|entry| !names.contains(&entry.name.as_str())) {
        return Err(format!("`tools` names `{}`; the tools are {}", entry.name, names.join(", ")));
    }
    let entry_for = |name: &str| listed.iter().flatten().find(|entry| entry.name == name);
    let mut offers = Vec::new();
    for tool in built_in {
        let name = tool.spec().name.as_str();
        // DeerFlow's configs know only `bash`, which can run Python anyway, and `write_file`, which can write any format.
        let entry = entry_for(name).or_else(|| entry_for("bash").filter(|_| name == "python"));
        let entry = entry.or_else(|| entry_for("write_file").filter(|_| name == "export"));
        let is_replaced = own.iter().any(|own| own.spec().name == name);
        if !is_replaced && (entry.is_some() || listed.is_none() || usual_group(name).is_none()) {
            let group = entry.and_then(|entry| entry.group.as_deref()).or(usual_group(name)).map(str::to_owned);
            offers.push(Offer { tool, group });
        }
    }
    offers.extend(own.into_iter().map(|tool| Offer { tool, group: None }));
    Ok(offers)
}

fn usual_group(tool: &str) -> Option<&'static str> {
    match tool {
        "present_files" => None,
        "bash" | "python" => Some("bash"),
        "write_file" | "str_replace" | "export" => Some("file:write"),
        "web_search" | "image_search" | "web_fetch" => Some("web"),
        _ => Some("file:read"),
    }
}

fn keep_in(store: Store) -> KeepText {
    Box::new(move |thread, text| {
        let store = store.clone();
        Box::pin(async move { store.put_blob(&thread, text).await.map_err(stalled) })
    })
}
