//! Keeps any one thing from filling the context. A large tool result, or a message too long for the
//! model, goes whole to a file, and the model gets its ends and the path.

use std::sync::Arc;

use sika_core::{Event, Message, Middleware, NextTool, Run, Stop, ToolCall, ToolError, ToolOutput};
use sika_core::{async_trait, estimate_tokens};

use super::summarization::window;
use crate::assignment::Assignment;
use crate::{clip, spill};

/// The results of one reply together get this part of the window, and a user's message this.
const RESULTS_SHARE: u64 = 4;
const MESSAGE_SHARE: u64 = 2;
/// Anything smaller costs about as much as its preview.
const LEAST_TOKENS: u64 = 200;

pub struct LargeResults(pub Arc<Assignment>);

#[async_trait]
impl Middleware for LargeResults {
    async fn before_model(&self, run: &Run) -> Result<(), Stop> {
        let limit = run.state(|state| window(state, &*self.0.model)) / MESSAGE_SHARE;
        let too_long: Vec<_> = run.state(|state| {
            let unanswered =
                state.context().messages().iter().rev().take_while(|message| !matches!(message, Message::Reply(_)));
            let users = unanswered.filter_map(|message| match message {
                Message::User(user) => Some((user.id.clone(), user.text())),
                _ => None,
            });
            users.filter(|(_, text)| estimate_tokens(text) > limit).collect()
        });
        for (id, text) in too_long {
            let stub = self.preview(run, text, limit / 4, "message").await;
            run.append([Event::Offloaded(vec![(id, stub)])]).await?;
        }
        Ok(())
    }

    async fn around_tool(&self, call: &ToolCall, next: NextTool<'_>) -> Result<ToolOutput, ToolError> {
        let mut output = next.call(call).await?;
        let limits = &self.0.settings().tool_output;
        let share = next.run.state(|state| {
            let calls = state.open_reply().map_or(1, |reply| reply.calls.len() as u64);
            (window(state, &*self.0.model) / RESULTS_SHARE / calls).max(LEAST_TOKENS)
        });
        let max_chars = *limits.tool_overrides.get(&call.name).unwrap_or(&limits.externalize_min_chars);
        // These bound their own output, and say how to get the rest.
        let is_exempt = call.name == "bash" && !limits.tool_overrides.contains_key("bash")
            || limits.exempt_tools.contains(&call.name);
        let is_long = !is_exempt && max_chars > 0 && clip::head(&output.text, max_chars).len() < output.text.len();
        if limits.enabled && (is_long || estimate_tokens(&output.text) > share) {
            output.text = self.preview(next.run, output.text, share * 3 / 4, "result").await;
        }
        Ok(output)
    }
}

impl LargeResults {
    async fn preview(&self, run: &Run, text: String, max_tokens: u64, what: &str) -> String {
        let limits = &self.0.settings().tool_output;
        let ends =
            clip::to_tokens(&clip::ends(&text, limits.preview_head_chars, limits.preview_tail_chars), max_tokens);
        let saved = self.0.setup.with_files(run, move |files| spill::save(&files, &text)).await;
        format!("[This {what} is too long to show whole. {saved}]\n{ends}")
    }
}
