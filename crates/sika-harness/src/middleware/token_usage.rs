//! Gives every reply its usage and cost, estimated where the provider reports none, and counts a
//! sub-agent's to its lead.

use std::sync::Arc;

use sika_core::{Event, Middleware, ModelCall, NextModel, Reply, Stop, async_trait};

use crate::assignment::Assignment;
use crate::models::meter;

const WARNED: &str = "warned_of_truncation";
/// Below this, estimates are too rough to accuse a provider with.
const LEAST_SUSPECT_TOKENS: u64 = 3000;

pub struct TokenUsage(pub Arc<Assignment>);

#[async_trait]
impl Middleware for TokenUsage {
    async fn around_model(&self, call: ModelCall, next: NextModel<'_>) -> Result<Reply, Stop> {
        let mut reply = next.call(call.clone()).await?;
        meter(&*call.model, &call.request, &mut reply);
        self.0.charge_lead(&reply).await?;

        // Some local servers drop the start of a prompt that is too long, and report success.
        let (sent, warned) = next.run.state(|state| (state.context().estimate(), state.get::<bool>(WARNED).is_some()));
        if sent >= LEAST_SUSPECT_TOKENS && reply.usage.input < sent * 2 / 5 && !warned {
            let notice = format!(
                "The model `{}` counted {} tokens of a prompt of about {sent}, so its server may be cutting prompts short. \
                 Raise its context size (for Ollama, `use: langchain_ollama:ChatOllama` with `num_ctx`).",
                reply.model, reply.usage.input
            );
            next.run.append([Event::Notice(notice), Event::set(WARNED, true)]).await?;
        }
        Ok(reply)
    }
}
