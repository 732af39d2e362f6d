//! Brings in the messages sent to steer a run, at its next step. Each is a queued run until then, so
//! one that comes too late is not lost: it runs next.

use std::sync::Arc;

use sika_core::{Event, Middleware, Run, Stop, async_trait};

use crate::assignment::Assignment;
use crate::setup::stalled;

pub struct Steering(pub Arc<Assignment>);

#[async_trait]
impl Middleware for Steering {
    async fn before_model(&self, run: &Run) -> Result<(), Stop> {
        let waiting = self.0.setup.store.steering(&run.thread).await.map_err(stalled)?;
        let events =
            waiting.into_iter().flat_map(|(other, input)| std::iter::once(Event::Absorbed(other)).chain(input));
        Ok(run.append(events).await?)
    }

    async fn before_finish(&self, run: &Run) -> Result<(), Stop> {
        self.before_model(run).await
    }
}
