//! Pauses a run before or after the model or its tools, where its client asked for that. The next
//! run goes on from there.

use serde::{Deserialize, Serialize};
use sika_core::{
    Event, Message, Middleware, NextTool, Outcome, Run, RunId, Stop, ToolCall, ToolError, ToolOutput, async_trait,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Breakpoints {
    pub before: Vec<Node>,
    pub after: Vec<Node>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Node {
    Model,
    Tools,
    /// A workflow's node, or `*` for each.
    #[serde(untagged)]
    Named(String),
}

impl Node {
    pub fn name(&self) -> &str {
        match self {
            Self::Model => "model",
            Self::Tools => "tools",
            Self::Named(name) => name,
        }
    }
}

impl Breakpoints {
    /// The key of the [`Event::Set`] that says where a run was last paused, and which run that was.
    pub const KEY: &str = "breakpoint";

    pub fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    async fn pause_once_at(run: &Run, place: String) -> Result<(), Stop> {
        match run.state(|state| state.get::<(String, RunId)>(Self::KEY)) {
            Some((at, paused)) if at == place && paused != run.id => return Ok(()),
            Some((at, _)) if at == place => {}
            _ => run.append([Event::set(Self::KEY, [place.as_str(), run.id.as_str()])]).await?,
        }
        Err(Stop::End(Outcome::Paused))
    }
}

#[async_trait]
impl Middleware for Breakpoints {
    async fn before_model(&self, run: &Run) -> Result<(), Stop> {
        let stops_after_tools = self.before.contains(&Node::Model) || self.after.contains(&Node::Tools);
        let place = run.state(|state| {
            match state.context().messages().iter().rfind(|message| !matches!(message, Message::Note(_)))? {
                Message::ToolResult(result) if stops_after_tools => Some(result.id.clone()),
                Message::User(user) if self.before.contains(&Node::Model) => Some(user.id.clone()),
                _ => None,
            }
        });
        let Some(place) = place else { return Ok(()) };
        Self::pause_once_at(run, place).await
    }

    async fn around_tool(&self, call: &ToolCall, next: NextTool<'_>) -> Result<ToolOutput, ToolError> {
        // A reply that an earlier run, or a person, left to this one has been seen already.
        let own_reply = next.run.state(|state| state.run().last_reply.as_ref().map(|reply| reply.id.clone()));
        if let Some(place) =
            own_reply.filter(|_| self.before.contains(&Node::Tools) || self.after.contains(&Node::Model))
        {
            Self::pause_once_at(next.run, place).await?;
        }
        next.call(call).await
    }
}
