//! Records the files at the end of each run that may have changed them, so that the thread can go
//! back to this turn with them.

use std::sync::Arc;

use sika_core::{Middleware, Outcome, Run, Stop, async_trait};

use crate::assignment::Assignment;
use crate::rewind;

pub struct Snapshot(pub Arc<Assignment>);

#[async_trait]
impl Middleware for Snapshot {
    async fn after_run(&self, run: &Run, _outcome: &Outcome) -> Result<(), Stop> {
        let Some(known) = run.state(|state| state.run().used_tools.then(|| state.files().clone())) else {
            return Ok(());
        };
        run.stage(self.0.setup.with_files(run, move |files| rewind::snapshot(&files, &known)).await);
        Ok(())
    }
}
