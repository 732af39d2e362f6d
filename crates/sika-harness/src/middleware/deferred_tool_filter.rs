//! Brings in the MCP servers' tools. While they are few, all are shown. Past a threshold their
//! schemas stay out of the request until `tool_search`, a routing keyword or a call promotes them.

use std::sync::Arc;

use sika_core::{Message, Middleware, ModelCall, NextModel, NextTool, Outcome, Reply, Run, Stop, Tool, ToolCall};
use sika_core::{ToolError, ToolOutput, async_trait};

use crate::assignment::Assignment;
use crate::mcp::{Toolset, promote};

pub struct DeferredToolFilter {
    toolset: Arc<Toolset>,
    own: Vec<Arc<dyn Tool>>,
    is_lead: bool,
}

impl DeferredToolFilter {
    pub fn new(assignment: &Assignment, own: &[Arc<dyn Tool>]) -> Self {
        Self { toolset: assignment.mcp.clone(), own: own.to_vec(), is_lead: assignment.lead.is_none() }
    }
}

#[async_trait]
impl Middleware for DeferredToolFilter {
    async fn before_run(&self, run: &Run) -> Result<(), Stop> {
        if self.is_lead {
            self.toolset.connect(run).await?;
        }
        // A resumed run may start with its calls.
        self.toolset.look_up(run, &self.own).await;
        Ok(())
    }

    async fn before_model(&self, run: &Run) -> Result<(), Stop> {
        self.toolset.look_up(run, &self.own).await;
        if self.toolset.is_deferred()
            && let Some(message) = unanswered_message(run)
        {
            promote(run, self.toolset.preferred(&message)).await?;
        }
        Ok(run.append(self.toolset.advice(run)).await?)
    }

    async fn around_model(&self, mut call: ModelCall, next: NextModel<'_>) -> Result<Reply, Stop> {
        // The timeline makes a past request again, with no other hook before this one.
        self.toolset.look_up(next.run, &self.own).await;
        call.request.tools.extend(self.toolset.shown(next.run).iter().map(|tool| tool.spec().clone()));
        next.call(call).await
    }

    async fn around_tool(&self, call: &ToolCall, next: NextTool<'_>) -> Result<ToolOutput, ToolError> {
        if next.tool(&call.name).is_some() {
            return next.call(call).await;
        }
        // A right guess at a name is served, and if its arguments were wrong the schema now shows why.
        let named = self.toolset.named(&call.name);
        if named.is_some() && self.toolset.is_deferred() {
            promote(next.run, vec![call.name.clone()]).await?;
        }
        let more = named.map_or_else(|| self.toolset.shown(next.run), |tool| vec![tool]);
        next.with_tools(&[next.tools(), &more].concat()).call(call).await
    }

    async fn after_run(&self, run: &Run, outcome: &Outcome) -> Result<(), Stop> {
        if *outcome == Outcome::Paused { Ok(()) } else { self.toolset.drop_questions(run).await }
    }
}

fn unanswered_message(run: &Run) -> Option<String> {
    run.state(|state| {
        let mut since_reply =
            state.context().messages().iter().rev().take_while(|message| !matches!(message, Message::Reply(_)));
        since_reply.find_map(|message| if let Message::User(user) = message { Some(user.text()) } else { None })
    })
}
