//! Answers a call that the model never finished writing, instead of running what there is of it.
//! Calls that a stop or a crash leaves unanswered are closed by the fold itself.

use sika_core::{Finish, Middleware, NextTool, ToolCall, ToolError, ToolOutput, async_trait};

pub struct DanglingToolCall;

#[async_trait]
impl Middleware for DanglingToolCall {
    async fn around_tool(&self, call: &ToolCall, next: NextTool<'_>) -> Result<ToolOutput, ToolError> {
        let hit_limit = next.run.state(|state| state.open_reply().is_some_and(|reply| reply.finish == Finish::Length));
        if hit_limit && (call.arguments.trim().is_empty() || call.parse_arguments().is_err()) {
            return Err(ToolError::new(
                "your reply reached the output limit in the middle of this call, so it was not run. Write in smaller \
                 pieces: create the file with its first part, then add the rest with append.",
            ));
        }
        next.call(call).await
    }
}
