//! Writes every command to the audit log before it runs, and its failure after. It filters nothing:
//! the sandbox is the boundary.

use std::sync::Arc;

use sika_core::{Middleware, NextTool, ToolCall, ToolError, ToolOutput, async_trait};

use crate::assignment::Assignment;
use crate::{clip, skills};

pub struct SandboxAudit(pub Arc<Assignment>);

#[async_trait]
impl Middleware for SandboxAudit {
    async fn around_tool(&self, call: &ToolCall, next: NextTool<'_>) -> Result<ToolOutput, ToolError> {
        if !sika_tools::runs_code(&call.name) && !skills::typed::is_tool(&call.name) {
            return next.call(call).await;
        }
        self.0.setup.audit(next.run, call, "called", "").await?;
        let output = ToolOutput::or_stop(next.call(call).await)?;
        if output.failed {
            self.0
                .setup
                .audit(next.run, call, "failed", clip::head(output.text.lines().last().unwrap_or(""), 200))
                .await?;
        }
        Ok(output)
    }
}
