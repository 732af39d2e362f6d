//! `str_replace`: changes text in a file and leaves every other byte as it was, or else changes nothing.

use std::io::Cursor;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use sika_core::{Footprint, ToolContext, ToolError, ToolOutput, TypedTool, async_trait};
use sika_sandbox::{FileError, normalize};

use crate::disk::{Disk, Job};
use crate::text::{Format, binary, first_line_is_crlf, with_line_ends};

/// The file is held in memory, before and after.
const MAX_BYTES: usize = 32 << 20;

pub struct StrReplace(pub Arc<Disk>);

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    path: String,
    old_str: String,
    new_str: String,
    #[serde(default)]
    replace_all: bool,
}

#[async_trait]
impl TypedTool for StrReplace {
    type Arguments = Arguments;
    const NAME: &'static str = "str_replace";
    const DESCRIPTION: &'static str = "Replace old_str with new_str in a text file. old_str must match exactly, \
        whitespace included, and only once unless replace_all is set.";

    fn footprint(&self, arguments: &Arguments) -> Footprint {
        Footprint::Writes(normalize(&arguments.path))
    }

    async fn run(&self, arguments: Arguments, context: ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        if arguments.old_str.is_empty() {
            return Err(ToolError::new("old_str is empty. Give the text to replace, or use write_file"));
        }
        if arguments.old_str == arguments.new_str {
            return Err(ToolError::new("old_str and new_str are the same, so nothing would change"));
        }
        self.0.run(context, move |job| edit(job, &arguments)).await
    }
}

fn edit(job: &Job, arguments: &Arguments) -> Result<ToolOutput, ToolError> {
    let path = &arguments.path;
    let _lock = job.lock(path)?;
    let bytes = job.files.read(path, MAX_BYTES as u64).map_err(|error| match error {
        FileError::TooLarge { .. } => ToolError::new(format!("{error}. Edit it in bash")),
        error => error.into(),
    })?;
    let format = Format::of(&mut Cursor::new(&bytes), u64::MAX)?.ok_or_else(|| binary(path))?;
    let (text, _) = format.encoding.decode_with_bom_removal(&bytes);
    if !format.encode(&text).is_ok_and(|again| *again == bytes[format.bom.len()..]) {
        let encoding = format.encoding.name();
        return Err(ToolError::new(format!(
            "{path} is not clean {encoding}, so saving would damage it. Edit it in bash"
        )));
    }
    let (edited, count) = replace(&text, arguments, format.crlf)?;
    job.files.write(path, [&format.bom, &*format.encode(&edited)?].concat())?;
    let places = if count == 1 { "place" } else { "places" };
    Ok(ToolOutput::text(format!("Replaced the text in {count} {places} in {}", normalize(path))))
}

/// The model sees LF alone, so either line end matches, and new lines end as the one they join does.
fn replace(text: &str, arguments: &Arguments, crlf: bool) -> Result<(String, usize), ToolError> {
    let (plain, old) = (with_line_ends(text, false), with_line_ends(&arguments.old_str, false));
    check_matches(&plain, &old, arguments)?;
    let dropped: Vec<usize> = text.match_indices("\r\n").enumerate().map(|(before, (at, _))| at - before).collect();
    let in_text = |offset: usize| offset + dropped.partition_point(|&at| at < offset);

    let (mut edited, mut copied, mut count) = (String::with_capacity(text.len()), 0, 0);
    let (mut line_end, mut new) = (0, String::new());
    for (at, _) in plain.match_indices(&old) {
        let start = in_text(at);
        if start >= line_end {
            line_end = text[start..].find('\n').map_or(text.len(), |length| start + length + 1);
            new = with_line_ends(&arguments.new_str, first_line_is_crlf(&text[start..line_end]).unwrap_or(crlf));
        }
        edited.extend([&text[copied..start], &new]);
        (copied, count) = (in_text(at + old.len()), count + 1);
        if edited.len() > 2 * MAX_BYTES {
            return Err(ToolError::new("the file would grow too large for this tool. Edit it in bash"));
        }
    }
    Ok((edited + &text[copied..], count))
}

fn check_matches(text: &str, old: &str, Arguments { path, replace_all, .. }: &Arguments) -> Result<(), ToolError> {
    let line_of = |at: usize| text[..at].matches('\n').count() + 1;
    match (text.find(old), text.rfind(old)) {
        (Some(first), Some(last)) if first != last && !replace_all => Err(ToolError::new(format!(
            "old_str occurs more than once in {path}, first on line {} and last on line {}. Nothing was changed. \
             Include more of the text around it, or set replace_all",
            line_of(first),
            line_of(last)
        ))),
        (Some(_), _) => Ok(()),
        (None, _) => Err(ToolError::new(format!(
            "old_str does not occur in {path}. Nothing was changed. Read the file and copy the text exactly"
        ))),
    }
}
