//! `bash`: runs a command in the thread's sandbox.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use sika_core::{Footprint, ToolContext, ToolError, ToolOutput, TypedTool, async_trait};
use sika_sandbox::{Exit, Progress, Sandboxes};

use crate::capture::Capture;
use crate::{add_note, max_chars};

/// The exit code after SIGKILL, which is what a process gets when the sandbox is out of memory.
const KILLED: i32 = 137;

pub struct Bash(pub Arc<Sandboxes>);

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    command: String,
}

#[async_trait]
impl TypedTool for Bash {
    type Arguments = Arguments;
    const NAME: &'static str = "bash";
    const DESCRIPTION: &'static str = "Run a command in your Linux sandbox, which has no network. Each call is a new \
        shell in /mnt/user-data/workspace with empty stdin; files persist. Start a server or long job with `&` and \
        send its output to a file. Long output is shortened and saved whole to a file.";

    fn footprint(&self, _: &Arguments) -> Footprint {
        Footprint::Unknown
    }

    async fn run(&self, arguments: Arguments, context: ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        let (workspace, config) = (context.run.workspace.as_str(), self.0.config());
        let mut capture = Capture::new(self.0.files(workspace), max_chars(config.bash_output_max_chars));
        let mut running = self.0.exec(workspace, &arguments.command).await?;
        let ended = loop {
            match running.next().await {
                Ok(Progress::Output(bytes)) => capture.push(&bytes).await,
                Ok(Progress::Ended(exit)) => break Ok(exit),
                Err(error) => break Err(error),
            }
        };
        let mut text = capture.finish().await;
        let note = match &ended {
            Ok(Exit::Code(0)) => text.is_empty().then(|| "No output".into()),
            Ok(Exit::Code(KILLED)) => Some(format!(
                "Exit code {KILLED}: killed, perhaps at the memory limit of {} MiB",
                config.memory_limit_mb
            )),
            Ok(Exit::Code(code)) => Some(format!("Exit code {code}")),
            Ok(Exit::TimedOut) => Some(format!(
                "Timed out after {} s and was killed. Run long work in the background with `&`",
                config.bash_command_timeout
            )),
            Err(error) => Some(format!("Error: {error}")),
        };
        note.into_iter().for_each(|note| add_note(&mut text, note));
        Ok(match ended {
            Ok(Exit::Code(code)) => {
                ToolOutput { failed: code != 0, ..ToolOutput::text(text) }.with_detail("exit_code", code)
            }
            _ => ToolOutput { failed: true, ..ToolOutput::text(text) },
        })
    }
}
