//! Ends the run of a workflow's tool node once its one call is answered. No model takes part.

use sika_core::{Middleware, Outcome, Run, Stop, async_trait};

pub struct ToolOnly;

#[async_trait]
impl Middleware for ToolOnly {
    async fn before_model(&self, _run: &Run) -> Result<(), Stop> {
        Err(Stop::End(Outcome::Completed))
    }
}
