//! Puts each call to the policy: it runs, is denied, or waits for a person, for days if need be.

use std::sync::Arc;

use serde_json::json;
use sika_core::{Middleware, NextTool, Question, Stop, ToolCall, ToolError, ToolOutput, async_trait};

use super::clarification;
use crate::assignment::Assignment;
use crate::guard::{APPROVAL, Action, Answer, Decision};

pub struct Guardrail(pub Arc<Assignment>);

#[async_trait]
impl Middleware for Guardrail {
    async fn around_tool(&self, call: &ToolCall, next: NextTool<'_>) -> Result<ToolOutput, ToolError> {
        let (setup, run) = (&self.0.setup, next.run);
        let id = run.state(|state| format!("{}:{}", state.open_reply().map_or("", |reply| &reply.id), call.id));
        let (answer, asked) =
            run.state(|state| (state.answer(&id).cloned(), state.questions().iter().any(|open| open.id == id)));
        let is_back = answer.is_some() || asked;
        // A call that was put to a person stays theirs to decide, even if its rule has gone since.
        if setup.policy.is_empty() && !is_back {
            return next.call(call).await;
        }
        // A resumed run does not put the call to the hook again, but a rule may have been tightened.
        let Decision { action, reason } = setup.policy.decide(setup, next, call, !is_back).await;
        if action == Action::Deny {
            return self.deny(call, next, &reason).await;
        }
        let Some(answer) = answer else {
            if action == Action::Allow && !is_back {
                setup.audit(run, call, "allowed", &reason).await?;
                return next.call(call).await;
            }
            // Nobody is asked about a call that would not run anyway.
            clarification::hold_back(call, next)?;
            if !asked {
                setup.audit(run, call, "asked", &reason).await?;
            }
            let arguments = call.parse_arguments().unwrap_or_default();
            let value = json!({"type": APPROVAL, "tool": call.name, "tool_call_id": call.id, "arguments": arguments, "reason": reason});
            return Err(run.wait_for([Question { id, value }]).await.into());
        };
        self.obey(Answer::read(&answer).map_err(ToolError::Failed)?, call, next).await
    }
}

impl Guardrail {
    async fn deny(&self, call: &ToolCall, next: NextTool<'_>, reason: &str) -> Result<ToolOutput, ToolError> {
        self.0.setup.audit(next.run, call, "denied", reason).await?;
        Err(ToolError::new(format!("this call is denied by policy ({reason}). Do not look for a way around that.")))
    }

    async fn obey(&self, answer: Answer, call: &ToolCall, next: NextTool<'_>) -> Result<ToolOutput, ToolError> {
        let audit = async |call, action, reason| -> Result<(), Stop> {
            self.0.setup.audit(next.run, call, action, reason).await
        };
        match answer {
            Answer::Approve => {
                audit(call, "approved", "by the user").await?;
                next.call(call).await
            }
            Answer::Reject { message } => {
                let why = message.unwrap_or_else(|| "They gave no reason.".into());
                audit(call, "rejected", &why).await?;
                Err(ToolError::new(format!("the user rejected this call, so it was not run. {why}")))
            }
            Answer::Edit { arguments } => {
                let edited = ToolCall { arguments: serde_json::Value::from(arguments).to_string(), ..call.clone() };
                let decision = self.0.setup.policy.decide(&self.0.setup, next, &edited, true).await;
                if decision.action == Action::Deny {
                    return self.deny(&edited, next, &decision.reason).await;
                }
                audit(&edited, "edited", "by the user").await?;
                let mut output = ToolOutput::or_stop(next.call(&edited).await)?;
                output.text.insert_str(0, &format!("The user changed the arguments to {}\n\n", edited.arguments));
                Ok(output)
            }
        }
    }
}
