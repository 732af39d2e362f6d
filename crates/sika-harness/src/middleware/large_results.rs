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
            // The user's own words come first, since the thread's title is taken from them.
            let (ends, saved) = self.spill(run, text, limit / 4).await;
            let stub = format!("{ends}\n[This message is too long to show whole. {saved}]");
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
        let is_exempt = sika_tools::runs_code(&call.name) && !limits.tool_overrides.contains_key(&call.name)
            || limits.exempt_tools.contains(&call.name);
        let is_long = !is_exempt && max_chars > 0 && clip::head(&output.text, max_chars).len() < output.text.len();
        if !limits.enabled || !(is_long || estimate_tokens(&output.text) > share) {
            return Ok(output);
        }
        // Saved to another file, a page would be just as hard to read there.
        let page = (call.name == "read_file" && !is_long).then(|| first_lines(&output.text, share)).flatten();
        output.text = match page {
            Some(page) => page,
            None => {
                let (ends, saved) = self.spill(next.run, output.text, share * 3 / 4).await;
                format!("[This result is too long to show whole. {saved}]\n{ends}")
            }
        };
        Ok(output)
    }
}

impl LargeResults {
    /// The ends of `text`, and a sentence on where the whole is.
    async fn spill(&self, run: &Run, text: String, max_tokens: u64) -> (String, String) {
        let limits = &self.0.settings().tool_output;
        let ends =
            clip::to_tokens(&clip::ends(&text, limits.preview_head_chars, limits.preview_tail_chars), max_tokens);
        (ends, self.0.setup.with_files(run, move |files| spill::save(&files, &text)).await)
    }
}

/// As many whole lines as fit, and how to go on. `None` if not even one does.
fn first_lines(text: &str, max_tokens: u64) -> Option<String> {
    let fitting = text.split_inclusive('\n').scan(max_tokens, |left, line| {
        *left = left.checked_sub(estimate_tokens(line))?;
        Some(line)
    });
    let page: String = fitting.collect();
    let lines = page.lines().count();
    (lines > 0).then(|| format!("{page}[Only these {lines} lines fit your context. Read on with start_line.]"))
}
