//! Limits sub-agents. Calls beyond the number that may work at once wait their turn; only the total
//! for the run refuses any.

use sika_core::{Middleware, NextTool, ToolCall, ToolError, ToolOutput, TypedTool, async_trait};
use tokio::sync::Semaphore;

use crate::assignment::Assignment;
use crate::subagents::Delegate;

/// The most that a request may ask to have working at once, unless the config allows more.
const MAX_AT_ONCE: usize = 32;

pub struct SubagentLimit {
    places: Semaphore,
    total: u32,
}

impl SubagentLimit {
    pub fn new(assignment: &Assignment) -> Self {
        let (options, settings) = (&assignment.options, &assignment.settings().subagents);
        let most_at_once = settings.max_concurrent.clamp(MAX_AT_ONCE, Semaphore::MAX_PERMITS);
        let at_once = options.max_concurrent_subagents.unwrap_or(settings.max_concurrent).clamp(1, most_at_once);
        let most = settings.max_total_per_run.max(crate::config::Subagents::default().max_total_per_run);
        Self {
            places: Semaphore::new(at_once),
            total: options.max_total_subagents.map_or(settings.max_total_per_run, |total| total.min(most)),
        }
    }
}

#[async_trait]
impl Middleware for SubagentLimit {
    async fn around_tool(&self, call: &ToolCall, next: NextTool<'_>) -> Result<ToolOutput, ToolError> {
        if call.name != Delegate::NAME {
            return next.call(call).await;
        }
        let _place = self.places.acquire().await?;
        if next.run.state(|state| state.delegation(&call.id).is_none() && state.run().delegations >= self.total) {
            return Err(ToolError::new(format!(
                "this run has used all its {} sub-agents. Do the rest yourself.",
                self.total
            )));
        }
        next.call(call).await
    }
}
