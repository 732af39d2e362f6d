//! Keeps a model's failure from becoming the answer: calls are retried or go to a fallback, and a
//! reply that is empty, filtered or cut off ends the run as what it is.

use std::sync::Arc;

use futures::FutureExt;
use sika_core::{Cap, Event, Finish, Message, Middleware, ModelCall, ModelErrorKind, NextModel, Outcome};
use sika_core::{Reply, Run, Stop, ThreadState, async_trait};

use crate::assignment::Assignment;

const NUDGE: &str = "empty-reply";

pub struct LlmErrorHandling(pub Arc<Assignment>);

#[async_trait]
impl Middleware for LlmErrorHandling {
    async fn around_model(&self, call: ModelCall, next: NextModel<'_>) -> Result<Reply, Stop> {
        let attempt = |model| next.call(ModelCall { model, request: call.request.clone() }).boxed();
        self.0.setup.models.persist(&call.model, &self.0.track, Some(next.run), &attempt).await
    }

    async fn before_finish(&self, run: &Run) -> Result<(), Stop> {
        let Some(reply) = run.state(|state| state.run().last_reply.clone()) else { return Ok(()) };
        let failed = |kind: ModelErrorKind, what: &str| {
            Outcome::failed(kind.as_str(), format!("The model `{}` {what}", reply.model))
        };
        Err(Stop::End(match (reply.finish, reply.is_blank()) {
            (Finish::Filtered, _) => failed(
                ModelErrorKind::Filter,
                "was stopped by its provider's content filter. Reword the request, or use another model.",
            ),
            (Finish::Length, true) => {
                failed(ModelErrorKind::Empty, "used up its output tokens before it answered. Raise its `max_tokens`.")
            }
            (Finish::Length, false) => Outcome::Capped {
                cap: Cap::ReplyLength,
                message: "The answer is cut off at the model's output limit. Ask it to go on, or raise `max_tokens`."
                    .into(),
            },
            (_, false) => return Ok(()),
            (_, true) if run.state(was_nudged) => failed(
                ModelErrorKind::Empty,
                "gave an empty reply twice. Send the message again, or use another model.",
            ),
            (_, true) => {
                return Ok(run
                    .append([Event::note(NUDGE, "Your reply was empty. Go on with the task, or give your answer.")])
                    .await?);
            }
        }))
    }
}

/// Blank replies stay out of the context, so a nudge that got nothing is among its last notes.
fn was_nudged(state: &ThreadState) -> bool {
    let notes = state.context().messages().iter().rev().map_while(|message| match message {
        Message::Note(note) => Some(&note.topic),
        _ => None,
    });
    state.run().notes(NUDGE) > 0 && notes.into_iter().any(|topic| topic == NUDGE)
}
