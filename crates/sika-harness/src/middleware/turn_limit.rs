//! Ends a run at its limit of model turns, after asking for an account of the work so far.

use sika_core::{Cap, Event, Middleware, Outcome, Run, Stop, async_trait};

const TOPIC: &str = "turn-limit";

pub struct TurnLimit(pub u32);

#[async_trait]
impl Middleware for TurnLimit {
    async fn before_model(&self, run: &Run) -> Result<(), Stop> {
        let (turns, warned) = run.state(|state| (state.run().turns, state.run().notes(TOPIC) > 0));
        if turns >= self.0 {
            let message = format!("The run reached its limit of {} model turns. Send a message to go on.", self.0);
            return Err(Stop::End(Outcome::Capped { cap: Cap::Turns, message }));
        }
        if turns > 0 && turns + 1 == self.0 && !warned {
            let text =
                "This is your last turn of this run. Call no tools: report what you have, and what is left to do.";
            run.append([Event::note(TOPIC, text)]).await?;
        }
        Ok(())
    }
}
