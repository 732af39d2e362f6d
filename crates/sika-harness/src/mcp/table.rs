//! The MCP tools of one thread by name. A call is routed by this table, never by its name's prefix.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::json;
use sika_core::ToolSpec;
use sika_mcp::{Catalogue, Link};

use crate::clip;

const MAX_DESCRIPTION_CHARS: usize = 4000;

pub type Source = (Arc<Link>, Arc<Catalogue>);

#[derive(Default)]
pub struct Table {
    pub sources: Vec<Source>,
    pub rows: IndexMap<String, Row>,
    /// What it would cost to show them all.
    pub tokens: u64,
}

#[derive(Clone)]
pub struct Row {
    pub link: Arc<Link>,
    /// The server's own name for the tool. `None` is the one that reads its resources.
    pub tool: Option<String>,
    pub spec: Arc<ToolSpec>,
}

impl Table {
    /// `taken` are the names of Sika's own tools, which no server may pose as.
    pub fn new(sources: Vec<Source>, mut taken: HashSet<String>, is_allowed: impl Fn(&str) -> bool) -> Self {
        let mut rows = IndexMap::new();
        for (link, catalogue) in &sources {
            let (config, server) = (link.config(), &link.config().name);
            let tools = catalogue.tools.iter().map(|tool| {
                let description = clip::head(&tool.description, MAX_DESCRIPTION_CHARS).into();
                let spec =
                    ToolSpec { name: config.tool_name(&tool.name), description, parameters: tool.parameters.clone() };
                (Some(tool.name.clone()), spec)
            });
            for (tool, mut spec) in tools.chain(catalogue.has_resources.then(|| (None, resources(server)))) {
                let mut marks = String::from("_");
                while !taken.insert(spec.name.clone()) {
                    marks.push('_');
                    spec.name = format!("{server}{marks}{}", tool.as_deref().unwrap_or("resources"));
                }
                if is_allowed(&spec.name) {
                    rows.insert(spec.name.clone(), Row { link: link.clone(), tool, spec: spec.into() });
                }
            }
        }
        Self { tokens: rows.values().map(|row: &Row| row.spec.estimated_tokens()).sum(), sources, rows }
    }

    pub fn is_of(&self, sources: &[Source]) -> bool {
        let is_same = |(old, new): (&Source, &Source)| Arc::ptr_eq(&old.0, &new.0) && Arc::ptr_eq(&old.1, &new.1);
        self.sources.len() == sources.len() && self.sources.iter().zip(sources).all(is_same)
    }

    pub fn rows_of<'a>(&'a self, link: &'a Arc<Link>) -> impl Iterator<Item = &'a Row> + Clone {
        self.rows.values().filter(|row| Arc::ptr_eq(&row.link, link))
    }
}

fn resources(server: &str) -> ToolSpec {
    ToolSpec {
        name: format!("{server}_resources"),
        description: format!("Read one of the resources of {server}, or without a URI list them."),
        parameters: json!({"type": "object", "properties": {"uri": {"type": "string"}}}),
    }
}
