//! `ls`: a folder and its subfolders, with sizes.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use sika_core::{Footprint, ToolContext, ToolError, ToolOutput, TypedTool, async_trait};
use sika_sandbox::{Entry, EntryKind, Visit, normalize};

use crate::disk::{Disk, Job};
use crate::{add_note, max_chars};

/// Keeps one crowded subfolder from pushing its siblings out of the listing.
const MAX_IN_SUBFOLDER: usize = 50;

pub struct Ls(pub Arc<Disk>);

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    path: String,
}

#[async_trait]
impl TypedTool for Ls {
    type Arguments = Arguments;
    const NAME: &'static str = "ls";
    const DESCRIPTION: &'static str = "List a folder two levels deep, with file sizes.";
    const REPEATABLE: bool = true;

    fn footprint(&self, arguments: &Arguments) -> Footprint {
        Footprint::Reads(normalize(&arguments.path))
    }

    async fn run(&self, arguments: Arguments, context: ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        self.0.run(context, move |job| list(job, &arguments.path)).await
    }
}

fn list(job: &Job, path: &str) -> Result<ToolOutput, ToolError> {
    let (mut text, mut room, mut in_subfolder) = (String::new(), max_chars(job.config().ls_output_max_chars), 0usize);
    let whole = job.files.walk(path, |entry| {
        in_subfolder = if entry.depth == 2 { in_subfolder + 1 } else { 0 };
        let line = match in_subfolder.saturating_sub(MAX_IN_SUBFOLDER) {
            0 => describe(&entry),
            1 => format!("[More in {}: list it to see the rest]\n", entry.relative().trim_end_matches(entry.name())),
            _ => String::new(),
        };
        let Some(left) = room.checked_sub(line.chars().count()).filter(|_| !job.is_over()) else { return Visit::Stop };
        room = left;
        text.push_str(&line);
        if entry.depth == 1 && entry.kind == EntryKind::Folder { Visit::Enter } else { Visit::Pass }
    })?;
    if !whole {
        add_note(&mut text, "The listing stops here. List a subfolder, or use glob");
    } else if text.is_empty() {
        add_note(&mut text, "The folder is empty");
    }
    Ok(ToolOutput::text(text))
}

fn describe(entry: &Entry) -> String {
    let name = entry.relative();
    match entry.kind {
        EntryKind::File => format!("{name} ({})\n", size(entry.info.size)),
        EntryKind::Folder => format!("{name}/\n"),
        EntryKind::GeneratedFolder => format!("{name}/ (not expanded)\n"),
        EntryKind::ClosedFolder => format!("{name}/ (unreadable)\n"),
        EntryKind::Link => format!("{name} (link)\n"),
        EntryKind::Special => format!("{name} (pipe, socket or device)\n"),
    }
}

fn size(bytes: u64) -> String {
    match [("GB", 1e9), ("MB", 1e6), ("kB", 1e3)].into_iter().find(|(_, unit)| bytes as f64 >= *unit) {
        Some((name, unit)) => format!("{:.1} {name}", bytes as f64 / unit),
        None => format!("{bytes} B"),
    }
}
