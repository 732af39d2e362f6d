//! Limits sub-agents. Calls beyond the number that may work at once wait their turn; only the total
//! for the run refuses any.

use std::sync::Arc;

use sika_core::{Middleware, NextTool, ToolCall, ToolError, ToolOutput, TypedTool, async_trait};
use tokio::sync::Semaphore;

use crate::RunOptions;
use crate::assignment::Assignment;
use crate::config::Subagents;
use crate::subagents::Delegate;

/// The most that a request may ask to have working at once, unless the config allows more.
const MAX_AT_ONCE: usize = 32;

pub struct SubagentLimit(pub Arc<Assignment>);

/// One for each sub-agent that may work at once, whether for a `task` call, a plan or a workflow.
pub fn places(options: &RunOptions, settings: &Subagents) -> Arc<Semaphore> {
    let most = settings.max_concurrent.clamp(MAX_AT_ONCE, Semaphore::MAX_PERMITS);
    Arc::new(Semaphore::new(options.max_concurrent_subagents.unwrap_or(settings.max_concurrent).clamp(1, most)))
}

pub fn total(assignment: &Assignment) -> u32 {
    let configured = assignment.settings().subagents.max_total_per_run;
    let most = configured.max(Subagents::default().max_total_per_run);
    assignment.options.max_total_subagents.map_or(configured, |total| total.min(most))
}

#[async_trait]
impl Middleware for SubagentLimit {
    async fn around_tool(&self, call: &ToolCall, next: NextTool<'_>) -> Result<ToolOutput, ToolError> {
        if call.name != Delegate::NAME {
            return next.call(call).await;
        }
        let (_place, total) = (self.0.subagent_places.acquire().await?, total(&self.0));
        if next.run.state(|state| state.delegation(&call.id).is_none() && state.run().delegations >= total) {
            return Err(ToolError::new(format!(
                "this run has used all its {} sub-agents. Do the rest yourself.",
                total
            )));
        }
        next.call(call).await
    }
}
