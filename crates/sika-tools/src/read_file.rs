//! `read_file`: a page of a text file of any size, in bounded memory.

use std::io::{self, Read};
use std::sync::Arc;

use encoding_rs::UTF_8;
use schemars::JsonSchema;
use serde::Deserialize;
use sika_core::{Footprint, ToolContext, ToolError, ToolOutput, TypedTool, async_trait};
use sika_sandbox::{FileError, normalize};

use crate::disk::{Disk, Job};
use crate::text::{Format, Lines, binary, first_chars};
use crate::{add_note, max_chars};

/// How far to look for a sign of the encoding, so that a page of a huge file stays quick.
const MAX_SCANNED_BYTES: u64 = 64 << 20;

pub struct ReadFile(pub Arc<Disk>);

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    path: String,
    /// From 1
    start_line: Option<u64>,
    /// Inclusive
    end_line: Option<i64>,
}

#[async_trait]
impl TypedTool for ReadFile {
    type Arguments = Arguments;
    const NAME: &'static str = "read_file";
    const DESCRIPTION: &'static str = "Read a text file, or a range of its lines. A long file comes a page at a time.";
    const REPEATABLE: bool = true;

    fn footprint(&self, arguments: &Arguments) -> Footprint {
        Footprint::Reads(normalize(&arguments.path))
    }

    async fn run(&self, arguments: Arguments, context: ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        self.0.run(context, move |job| read(job, &arguments)).await
    }
}

fn read(job: &Job, Arguments { path, start_line, end_line }: &Arguments) -> Result<ToolOutput, ToolError> {
    let first = start_line.unwrap_or(1).max(1);
    // Models write 0 or -1 for "to the end".
    let last = end_line.filter(|&line| line > 0).map_or(u64::MAX, i64::unsigned_abs);
    if last < first {
        return Err(ToolError::new(format!("end_line {last} is before start_line {first}")));
    }
    let failed = |error| FileError::from_io(path, error);
    let file = job.files.open(path)?;
    let mut file = job.watch(&file);
    let format = Format::of(&mut file, MAX_SCANNED_BYTES).map_err(failed)?.ok_or_else(|| binary(path))?;

    let (mut lines, mut skipped) = (format.lines(file), 0);
    while skipped + 1 < first && lines.skip().map_err(failed)? {
        skipped += 1;
    }
    let mut text = page(&mut lines, first, last, max_chars(job.config().read_file_output_max_chars)).map_err(failed)?;
    if text.is_empty() && skipped > 0 {
        return Err(ToolError::new(format!("{path} ends at line {skipped}, before start_line {first}")));
    } else if text.is_empty() {
        add_note(&mut text, "The file is empty");
    } else if format.encoding != UTF_8 {
        add_note(&mut text, format!("Read as {}", format.encoding.name()));
    }
    Ok(ToolOutput::text(text))
}

/// Whole lines from `first` on, while they fit in `max_chars`.
fn page(lines: &mut Lines<impl Read>, first: u64, last: u64, max_chars: usize) -> io::Result<String> {
    let (mut text, mut room) = (String::new(), max_chars);
    for number in first..=last {
        let Some(line) = lines.next(4 * max_chars + 8)? else { break };
        let chars = line.text.chars().count();
        if number > first && chars >= room {
            add_note(&mut text, format!("Lines {first}-{} shown. Continue with start_line={number}", number - 1));
            break;
        }
        text.push_str(first_chars(&line.text, room));
        if chars > room {
            let more =
                if lines.skip()? { format!(", or continue with start_line={}", number + 1) } else { String::new() };
            add_note(
                &mut text,
                format!("Line {number} is cut at {max_chars} characters. Use bash for the rest of it{more}"),
            );
            break;
        }
        text.extend(line.has_end.then_some('\n'));
        room = room.saturating_sub(chars + 1);
    }
    Ok(text)
}
