//! `tool_search`, which finds deferred tools and promotes them into the thread's requests.

use std::fmt::Write;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use sika_core::rank::Index;
use sika_core::{Event, Run, Stop, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait};

use super::table::{Row, Table};
use crate::clip;

pub const NAME: &str = "tool_search";
const PROMOTED: &str = "promoted_tools";
const MAX_HITS: usize = 5;
const MAX_PROMOTED: usize = 40;
/// For the overview of the servers in the tool's description.
const OVERVIEW_BYTES: usize = 1200;
const MAX_LISTED: usize = 200;

/// The thread's promoted tools, oldest first.
pub fn promoted(run: &Run) -> Vec<String> {
    run.state(|state| state.get(PROMOTED)).unwrap_or_default()
}

/// Past the limit the oldest go, half a set at a time, so that the provider's cache is seldom lost.
pub async fn promote(run: &Run, names: Vec<String>) -> Result<(), Stop> {
    let mut all = promoted(run);
    if names.iter().all(|name| all.contains(name)) {
        return Ok(());
    }
    if all.len() + names.len() > MAX_PROMOTED {
        all.drain(..all.len().saturating_sub(MAX_PROMOTED / 2));
    }
    let new: Vec<String> = names.into_iter().filter(|name| !all.contains(name)).collect();
    Ok(run.append([Event::set(PROMOTED, [all, new].concat())]).await?)
}

pub struct ToolSearch {
    table: Arc<Table>,
    spec: Arc<ToolSpec>,
}

impl ToolSearch {
    pub fn new(table: Arc<Table>) -> Self {
        let description = format!(
            "Find more tools, which you can then call. Search before saying that something cannot be done. On offer:{}",
            overview(&table)
        );
        let query = "What you need, in keywords; `select:a,b` for tools by name; a server's name to list its tools";
        let parameters = json!({"type": "object", "properties": {"query": {"type": "string", "description": query}}, "required": ["query"]});
        Self { spec: Arc::new(ToolSpec { name: NAME.into(), description, parameters }), table }
    }

    /// Rows with their scores, as shares of the best one's.
    fn find(&self, query: &str) -> Vec<(&Row, f32)> {
        let rows = &self.table.rows;
        let names = query.strip_prefix("select:").unwrap_or(query).split([',', '，']).map(str::trim);
        let named: Vec<_> =
            names.filter_map(|name| rows.get(name)).take(MAX_PROMOTED / 2).map(|row| (row, 1.0)).collect();
        if !named.is_empty() {
            return named;
        }
        // `+word` must be in the name.
        let required: Vec<String> =
            query.split_whitespace().filter_map(|word| Some(word.strip_prefix('+')?.to_lowercase())).collect();
        let has_required = |row: &&Row| required.iter().all(|word| row.spec.name.to_lowercase().contains(word));
        let rows: Vec<&Row> = rows.values().filter(has_required).collect();
        let hits = Index::new(rows.iter().map(|row| searched_text(row))).best(query, MAX_HITS);
        hits.iter().map(|hit| (rows[hit.index], hit.score / hits[0].score)).collect()
    }

    fn listing(&self, server: &str) -> Option<String> {
        let (link, _) = self.table.sources.iter().find(|(link, _)| link.config().name.eq_ignore_ascii_case(server))?;
        let names: Vec<&str> = self.table.rows_of(link).map(|row| row.spec.name.as_str()).collect();
        let more = if names.len() > MAX_LISTED { ", and more" } else { "" };
        (names.len() > MAX_HITS).then(|| {
            format!("Its tools: {}{more}.\nPick with `select:a,b`.", names[..names.len().min(MAX_LISTED)].join(", "))
        })
    }
}

#[async_trait]
impl Tool for ToolSearch {
    fn spec(&self) -> &Arc<ToolSpec> {
        &self.spec
    }

    fn repeatable(&self) -> bool {
        true
    }

    async fn call(&self, arguments: Map<String, Value>, context: ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        let query = arguments.get("query").and_then(Value::as_str).map(str::trim).filter(|query| !query.is_empty());
        let query = clip::head(query.ok_or_else(|| ToolError::new("say in `query` what you need"))?, 2000);
        if let Some(listing) = self.listing(query) {
            return Ok(ToolOutput::text(listing));
        }
        let found = self.find(query);
        if found.is_empty() {
            let servers: Vec<&str> = self.table.sources.iter().map(|(link, _)| link.config().name.as_str()).collect();
            return Ok(ToolOutput::text(format!(
                "Nothing matches. Try other words, in English too, or list a server's tools: {}.",
                servers.join(", ")
            )));
        }
        promote(context.run, found.iter().map(|(row, _)| row.spec.name.clone()).collect()).await?;
        let mut text = String::from("You can now call:");
        for (row, score) in found {
            let _ = write!(text, "\n- {} ({score:.2}): {}", row.spec.name, first_line(&row.spec.description, 100));
        }
        Ok(ToolOutput::text(text))
    }
}

/// The name counts thrice, and the end of a long description not at all.
fn searched_text(row: &Row) -> String {
    let ToolSpec { name, description, parameters } = &*row.spec;
    let arguments: Vec<&str> =
        parameters["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str).collect();
    let server = clip::head(&row.link.config().description, 200);
    format!("{name} {name} {name} {} {} {server}", clip::head(description, 600), arguments.join(" "))
}

fn first_line(text: &str, chars: usize) -> &str {
    clip::head(text.trim().lines().next().unwrap_or_default(), chars)
}

/// A line for each server, with an even share of the room: its name, then what it is for and its tools.
fn overview(table: &Table) -> String {
    let (mut text, servers) = (String::new(), table.sources.iter().map(|(link, _)| link));
    let servers: Vec<_> = servers.filter(|link| table.rows_of(link).next().is_some()).collect();
    for (place, link) in servers.iter().enumerate() {
        let (config, rows, left) = (link.config(), table.rows_of(link), servers.len() - place);
        let head = format!("\n{} ({})", config.name, rows.clone().count());
        let room = OVERVIEW_BYTES.saturating_sub(text.len());
        if head.len() > room {
            let _ = write!(text, "\nand {left} more servers");
            break;
        }
        let tools = rows.filter_map(|row| row.tool.as_deref());
        let details = [first_line(&config.description, 60)].into_iter().filter(|text| !text.is_empty()).chain(tools);
        let mut line = head;
        for (number, detail) in details.enumerate() {
            if line.len() + detail.len() + 2 > room / left {
                break;
            }
            line.extend([if number == 0 { ": " } else { ", " }, detail]);
        }
        text.push_str(&line);
    }
    text
}
