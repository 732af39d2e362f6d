//! Sub-agents. A `task` call is a run of a child thread on the same loop, so it streams, resumes,
//! pauses and is guarded like its lead. It shares the lead's files and never has more tools.

mod kinds;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use sika_core::{BlobId, Delegation, Event, Outcome, Question, Run, RunId, Stop, ThreadId, ThreadState};
use sika_core::{ToolContext, ToolError, ToolOutput, TypedTool, async_trait};
use sika_store::RunStatus;
use tokio_util::sync::CancellationToken;

use crate::assignment::Assignment;
use crate::setup::stalled;
pub use kinds::{assign, check, prompt};

pub struct Delegate(pub Arc<Assignment>);

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Caption for the user
    description: Option<String>,
    /// The whole task: the goal, the context and paths that it needs, and what to report
    prompt: String,
    /// Default: general-purpose
    subagent_type: Option<String>,
}

#[async_trait]
impl TypedTool for Delegate {
    type Arguments = Arguments;
    const NAME: &str = "task";
    const DESCRIPTION: &str = "Have a sub-agent carry out a task, and get its report.";
    /// Called again, it finds its child thread and goes on from there.
    const REPEATABLE: bool = true;

    async fn run(&self, arguments: Arguments, context: ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        let (lead, setup) = (context.run, &self.0.setup);
        if arguments.prompt.trim().is_empty() {
            return Err(ToolError::new("`prompt` is empty, and it is all that the sub-agent sees."));
        }
        let kind = arguments.subagent_type.as_deref().unwrap_or(kinds::DEFAULT);
        let mut assignment = assign(&self.0, lead, kind).map_err(ToolError::Failed)?;
        assignment.track = format!("task {}", &BlobId::of(arguments.prompt.as_bytes()).as_str()[..8]);

        // How the child's last run ended, if it has had one that did.
        let earlier = lead.state(|state| state.delegation(&context.call.id).cloned());
        let status = match &earlier {
            Some(earlier) => Some(setup.store.run(&earlier.run).await.map_err(stalled)?.status),
            None => None,
        };
        let delegation = match (earlier, &status) {
            (Some(earlier), Some(status)) if *status != RunStatus::Ended(Outcome::Paused) => earlier,
            (earlier, _) => {
                let delegation = Arc::new(Delegation {
                    call_id: context.call.id.clone(),
                    thread: earlier.map_or_else(ThreadId::random, |earlier| earlier.thread.clone()),
                    run: RunId::random(),
                    agent: kind.into(),
                    model: assignment.model.profile().name.clone(),
                    caption: arguments.description.unwrap_or_else(|| crate::clip::head(&arguments.prompt, 60).into()),
                });
                lead.append([Event::Delegated(delegation.clone())]).await.map_err(Stop::from)?;
                delegation
            }
        };

        // The child is a task of its own, so that a cancel lets it record its end.
        let cancel = CancellationToken::new();
        let _cancels_when_dropped = cancel.clone().drop_guard();
        let child = setup.spawn(work(assignment, lead.clone(), delegation.clone(), arguments.prompt, status, cancel));
        let Some(ended) = child.await? else { return std::future::pending().await };
        let (outcome, state) = ended?;
        if outcome == Outcome::Paused {
            return Err(lead.wait_for(state.questions().to_vec()).await.into());
        }
        Ok(report(&delegation, &outcome, &state))
    }
}

async fn work(
    assignment: Assignment,
    lead: Run,
    delegation: Arc<Delegation>,
    prompt: String,
    status: Option<RunStatus>,
    cancel: CancellationToken,
) -> Result<(Outcome, ThreadState), Stop> {
    let setup = assignment.setup.clone();
    let feed = setup.feeds.publish(&delegation.run);
    let mut state = ThreadState::default();
    if status.is_some() {
        state = setup.store.catch_up(&delegation.thread, state).await.map_err(stalled)?;
    }
    let answer = |question: &Question| {
        let value = lead.state(|lead| lead.answer(&question.id).cloned())?;
        Some(Event::Answered { question: question.id.clone(), value })
    };
    let opening: Vec<Event> = match status {
        Some(RunStatus::Ended(outcome)) if outcome != Outcome::Paused => return Ok((outcome, state)),
        Some(RunStatus::Running) => Vec::new(),
        _ if state.head() == 0 => vec![Event::RunStarted, Event::user(prompt)],
        _ => std::iter::once(Event::RunStarted).chain(state.questions().iter().filter_map(answer)).collect(),
    };
    let mut run = Run::new(
        delegation.run.clone(),
        delegation.thread.clone(),
        state,
        Arc::new(setup.store.clone()),
        feed.sender(),
    );
    run.workspace = lead.workspace.clone();
    run.append(opening).await?;
    let outcome = assignment.carry_out(&run, cancel.cancelled()).await?;
    Ok((outcome, run.state(ThreadState::clone)))
}

fn report(delegation: &Delegation, outcome: &Outcome, state: &ThreadState) -> ToolOutput {
    let last_words = state.context().messages().iter().rev().find_map(|message| match message {
        sika_core::Message::Reply(reply) if !reply.text.trim().is_empty() => Some(reply.text.as_str()),
        _ => None,
    });
    let said = last_words.unwrap_or("(nothing)");
    let (text, failed) = match outcome {
        Outcome::Completed => (format!("Task Succeeded. Result: {said}"), false),
        Outcome::Capped { message, .. } => (format!("Task stopped early. {message} Its last words: {said}"), false),
        Outcome::TimedOut => (format!("Task timed out, and may have changed files. Its last words: {said}"), true),
        Outcome::Cancelled | Outcome::Paused => ("Task cancelled.".into(), true),
        Outcome::Failed { message, .. } => (format!("Task failed. Error: {message}"), true),
    };
    let facts =
        json!({"thread": delegation.thread, "model": delegation.model, "outcome": outcome, "usage": state.usage()});
    ToolOutput { failed, ..ToolOutput::text(text) }.with_detail("subagent", facts)
}
