//! Ends a run that only carries a command, such as `/compact`, before the agent takes a step. A
//! thread that was paused stays so.

use sika_core::{Middleware, Outcome, Run, Step, Stop, async_trait};

pub struct CommandOnly;

#[async_trait]
impl Middleware for CommandOnly {
    async fn before_run(&self, run: &Run) -> Result<(), Stop> {
        Err(Stop::End(match run.state(|state| state.next_step()) {
            Step::RunTools(_) | Step::Wait => Outcome::Paused,
            Step::CallModel | Step::Finish => Outcome::Completed,
        }))
    }
}
