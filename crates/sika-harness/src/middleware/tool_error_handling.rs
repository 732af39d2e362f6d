//! Makes sure that every call gives the model something to read, even if its tool panics.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use sika_core::{Middleware, NextTool, ToolCall, ToolError, ToolOutput, async_trait};

pub struct ToolErrorHandling;

#[async_trait]
impl Middleware for ToolErrorHandling {
    async fn around_tool(&self, call: &ToolCall, next: NextTool<'_>) -> Result<ToolOutput, ToolError> {
        let crashed =
            |_| Err(ToolError::new(format!("the tool `{}` crashed, perhaps halfway. Find another way.", call.name)));
        let mut output =
            ToolOutput::or_stop(AssertUnwindSafe(next.call(call)).catch_unwind().await.unwrap_or_else(crashed))?;
        // Some providers refuse an empty result, and models take one for a failure.
        if output.text.trim().is_empty() {
            output.text = "(no output)".into();
        }
        Ok(output)
    }
}
