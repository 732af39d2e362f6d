//! Ties the sandbox to the run. It starts on the first command and stays warm between runs, but a
//! run that is stopped takes it down, so that nothing left in the background goes on.

use std::sync::Arc;

use sika_core::{Middleware, Outcome, Run, Stop, async_trait};

use crate::assignment::Assignment;

pub struct Sandbox(pub Arc<Assignment>);

#[async_trait]
impl Middleware for Sandbox {
    async fn after_run(&self, run: &Run, outcome: &Outcome) -> Result<(), Stop> {
        // A sub-agent only borrows its lead's sandbox.
        if matches!(outcome, Outcome::Cancelled | Outcome::TimedOut) && run.workspace == run.thread {
            self.0.setup.sandboxes.release(run.workspace.as_str());
        }
        Ok(())
    }
}
