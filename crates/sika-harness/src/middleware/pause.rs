//! Pauses a run that has been asked to. What is under way finishes first, so resuming repeats nothing.

use sika_core::{Middleware, NextTool, Outcome, Run, Stop, ToolCall, ToolError, ToolOutput, async_trait};
use sika_store::Signal;

use crate::assignment::Signals;

pub struct Pause(pub Signals);

impl Pause {
    fn check(&self) -> Result<(), Stop> {
        if *self.0.borrow() == Some(Signal::Pause) { Err(Stop::End(Outcome::Paused)) } else { Ok(()) }
    }
}

#[async_trait]
impl Middleware for Pause {
    async fn before_model(&self, _run: &Run) -> Result<(), Stop> {
        self.check()
    }

    async fn around_tool(&self, call: &ToolCall, next: NextTool<'_>) -> Result<ToolOutput, ToolError> {
        self.check()?;
        next.call(call).await
    }
}
