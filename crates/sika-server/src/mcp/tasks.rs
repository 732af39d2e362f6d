//! The tools that start a task, wait for it and stop it.

use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{CallToolResult, ContentBlock, ProgressNotificationParam};
use rmcp::service::RequestContext;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use sika_core::{Entry, Event, Outcome, ThreadId};
use sika_harness::{Cursor, Mode, RunOptions, Task, Update};
use sika_store::{RunRecord, RunStatus, Signal};

use super::{Agent, files};
use crate::error::{ApiError, Result};

/// Most clients give up on a call after a minute.
const USUAL_WAIT_SECONDS: u64 = 50;
const LONGEST_WAIT_SECONDS: u64 = 3600;
/// Clients that see progress wait longer.
const HEARTBEAT: Duration = Duration::from_secs(15);

type Context = RequestContext<RoleServer>;

#[derive(Deserialize, JsonSchema)]
pub struct Start {
    /// What to do, with all that is needed to do it
    task: String,
    /// Goes on from an earlier task, with its conversation and files
    task_id: Option<ThreadId>,
    files: Option<Vec<files::Given>>,
    /// From quickest to most thorough
    mode: Option<Mode>,
    /// How long to wait before returning, with the task still running; 50 by default
    wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Wait {
    task_id: ThreadId,
    wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Cancel {
    task_id: ThreadId,
}

impl Agent {
    pub(super) async fn start(&self, start: Start, context: &Context) -> Result<CallToolResult> {
        if start.task.trim().is_empty() {
            return Err(ApiError::unprocessable("say in `task` what is to be done"));
        }
        if let Some(earlier) = &start.task_id {
            self.harness.store().check_owner(earlier).await?;
        }
        let thread = start.task_id.unwrap_or_else(ThreadId::random);
        files::upload(&self.harness, &thread, start.files.unwrap_or_default()).await?;
        let options =
            start.mode.map_or(RunOptions { plan: true, subagents: true, ..RunOptions::default() }, Into::into);
        let task = Task::on(thread).saying(start.task).with_options(RunOptions { unattended: true, ..options });
        let run = self.harness.submit(task).await?;
        let result = self.attend(&run, start.wait_seconds, context).await;
        // A caller that gives up here has never learnt the id, so nobody would collect the result.
        if context.ct.is_cancelled() && !self.closing.is_cancelled() {
            self.harness.signal(&run.id, Signal::Cancel).await?;
        }
        result
    }

    pub(super) async fn wait(&self, wait: Wait, context: &Context) -> Result<CallToolResult> {
        self.attend(&self.last_run(&wait.task_id).await?, wait.wait_seconds, context).await
    }

    pub(super) async fn cancel(&self, cancel: Cancel, context: &Context) -> Result<CallToolResult> {
        let run = self.last_run(&cancel.task_id).await?;
        self.harness.signal(&run.id, Signal::Cancel).await?;
        self.attend(&run, None, context).await
    }

    async fn last_run(&self, thread: &ThreadId) -> Result<RunRecord> {
        let run = self.harness.store().runs(thread, 1, 0).await?.pop();
        // It may have been started by a process that has gone.
        run.inspect(|_| self.harness.adopt(thread)).ok_or_else(|| ApiError::not_found("there is no such task"))
    }

    async fn attend(&self, run: &RunRecord, seconds: Option<u64>, context: &Context) -> Result<CallToolResult> {
        let wait = Duration::from_secs(seconds.unwrap_or(USUAL_WAIT_SECONDS).min(LONGEST_WAIT_SECONDS));
        tokio::select! {
            followed = self.follow(run, context) => followed?,
            () = tokio::time::sleep(wait) => {}
            () = context.ct.cancelled() => {}
        }
        self.report(self.harness.store().run(&run.id).await?).await
    }

    /// Follows the run to its end, telling a client that asked for progress which tools it calls.
    async fn follow(&self, run: &RunRecord, context: &Context) -> Result<()> {
        let (mut follower, mut count) = (self.harness.follow(&run.id, Cursor::default()), 0.0);
        let mut heartbeat = tokio::time::interval_at(tokio::time::Instant::now() + HEARTBEAT, HEARTBEAT);
        loop {
            let news = tokio::select! {
                _ = heartbeat.tick() => "working".into(),
                progress = follower.next() => match progress?.update {
                    Update::End(_) => return Ok(()),
                    Update::Entry(Entry { event: Event::Reply(reply), .. }) if !reply.calls.is_empty() => {
                        reply.calls.iter().map(|call| call.name.as_str()).collect::<Vec<_>>().join(", ")
                    }
                    _ => continue,
                },
            };
            if let Some(token) = context.meta.get_progress_token().filter(|_| !follower.is_behind()) {
                count += 1.0;
                let _ =
                    context.peer.notify_progress(ProgressNotificationParam::new(token, count).with_message(news)).await;
            }
        }
    }

    async fn report(&self, run: RunRecord) -> Result<CallToolResult> {
        let (state, remark) = match &run.status {
            RunStatus::Pending | RunStatus::Running => ("running", "Call wait_for_task to get the result."),
            RunStatus::Ended(Outcome::Completed) => ("completed", ""),
            // A calling agent may not approve what the guardrails put to a person.
            RunStatus::Ended(Outcome::Paused) => {
                ("waiting", "A person must answer it in Sika. Then call wait_for_task.")
            }
            RunStatus::Ended(Outcome::Cancelled) => ("cancelled", ""),
            RunStatus::Ended(outcome) => ("failed", outcome.message().unwrap_or_default()),
        };
        let (mut answer, mut paths) = (String::new(), Vec::new());
        if state != "running" {
            let last = self.harness.state(&run.thread, |state| state.run().clone()).await?;
            answer = last.last_reply.map(|reply| reply.text.clone()).unwrap_or_default();
            paths.extend(last.presented);
        }
        let uris: Vec<String> = paths.iter().map(|path| files::uri(&run.thread, path)).collect();
        let text = format!("{answer}\n\n[task_id {} is {state}] {remark}", run.thread);
        let mut content = vec![ContentBlock::text(text.trim())];
        content.extend(files::attach(&self.harness, &run.thread, paths).await?);
        let mut result =
            if state == "failed" { CallToolResult::error(content) } else { CallToolResult::success(content) };
        result.structured_content =
            Some(json!({"task_id": run.thread, "state": state, "answer": answer, "message": remark, "files": uris}));
        Ok(result)
    }
}
