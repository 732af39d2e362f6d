//! `present_files`: hands files to the user, all of them or none.

use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use sika_core::{Event, Footprint, ToolContext, ToolError, ToolOutput, TypedTool, async_trait};
use sika_sandbox::{OUTPUTS, USER_DATA, normalize};

use crate::disk::{Disk, Job};

const MAX_FILES: usize = 100;

pub struct PresentFiles(pub Arc<Disk>);

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    filepaths: Vec<String>,
}

#[async_trait]
impl TypedTool for PresentFiles {
    type Arguments = Arguments;
    const NAME: &'static str = "present_files";
    const DESCRIPTION: &'static str =
        "Give finished files to the user to view and download. Keep them in /mnt/user-data/outputs.";
    const REPEATABLE: bool = true;

    fn footprint(&self, _: &Arguments) -> Footprint {
        Footprint::Reads(USER_DATA.into())
    }

    async fn run(&self, arguments: Arguments, context: ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        if !(1..=MAX_FILES).contains(&arguments.filepaths.len()) {
            return Err(ToolError::new(format!("give 1 to {MAX_FILES} files; pack more than that into an archive")));
        }
        self.0.run(context, move |job| present(job, &arguments.filepaths)).await
    }
}

fn present(job: &Job, asked: &[String]) -> Result<ToolOutput, ToolError> {
    let (mut paths, mut problems) = (Vec::new(), Vec::new());
    for path in asked.iter().map(|path| normalize(path)) {
        match job.files.open(&path) {
            Err(error) => problems.push(error.to_string()),
            Ok(_) if !Path::new(&path).starts_with(USER_DATA) => {
                problems.push(format!("{path} is not under {USER_DATA}; copy it to {OUTPUTS}"));
            }
            Ok(_) if paths.contains(&path) => {}
            Ok(_) => paths.push(path),
        }
    }
    if !problems.is_empty() {
        return Err(ToolError::new(format!("nothing was presented, because:\n{}", problems.join("\n"))));
    }
    Ok(ToolOutput::text(format!("Presented {}", paths.join(", "))).with_event(Event::Presented { paths }))
}
