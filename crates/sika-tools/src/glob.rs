//! `glob`: finds files by name.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use sika_core::{Footprint, ToolContext, ToolError, ToolOutput, TypedTool, async_trait};
use sika_sandbox::{EntryKind, normalize};

use crate::disk::{Disk, Job};
use crate::search::{Pattern, Search};

pub struct Glob(pub Arc<Disk>);

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// `*.csv` matches names at any depth; `src/**/*.{js,ts}` matches from path
    pattern: String,
    /// Folder to search
    path: String,
    #[serde(default)]
    include_dirs: bool,
    /// Default 200, at most 1000
    max_results: Option<usize>,
}

#[async_trait]
impl TypedTool for Glob {
    type Arguments = Arguments;
    const NAME: &'static str = "glob";
    const DESCRIPTION: &'static str = "Find files by name.";
    const REPEATABLE: bool = true;

    fn footprint(&self, arguments: &Arguments) -> Footprint {
        Footprint::Reads(normalize(&arguments.path))
    }

    async fn run(&self, arguments: Arguments, context: ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        self.0.run(context, move |job| find(job, &arguments)).await
    }
}

fn find(job: &Job, arguments: &Arguments) -> Result<ToolOutput, ToolError> {
    let pattern = Pattern::new(&arguments.pattern)?;
    let max_results = arguments.max_results.filter(|&count| count > 0).unwrap_or(200).min(1000);
    let wants_folders = arguments.include_dirs || arguments.pattern.ends_with('/');
    Search::run(job, &arguments.path, Some(&pattern), max_results, |search, entry| {
        let folder = matches!(entry.kind, EntryKind::Folder | EntryKind::GeneratedFolder | EntryKind::ClosedFolder);
        if wants_folders || !folder {
            search.found(&format!("{}{}", entry.info.path, if folder { "/" } else { "" }));
        }
    })
}
