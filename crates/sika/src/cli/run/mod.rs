//! `sika run`: one task from start to end. Progress goes to stderr and the answer to stdout.

mod display;
mod files;
mod questions;

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use serde_json::{Value, json};
use sika::config::Sources;
use sika::{Cursor, Harness, HarnessError, Mode, Outcome, RunOptions, RunRecord, RunStatus, Signal, Tape, Task};
use sika::{ThreadId, Update, WhenBusy};
use tokio::signal::unix::{self, SignalKind};

use super::{Places, load, printable};
use display::Display;
use files::Delivery;

/// How long the command waits, after the answer, for work such as the thread's title.
const CHORE_WAIT: Duration = Duration::from_secs(5);

#[derive(Args)]
#[command(
    after_help = "Exit status: 0 done, 1 failed, 2 bad usage, 3 stopped at a limit, 4 waiting for an answer, 130 cancelled."
)]
pub struct RunTask {
    /// What to do, in plain words; `-` reads it from stdin. Leave it out to go on with --thread
    #[arg(required_unless_present_any = ["thread", "replay"])]
    task: Option<String>,
    /// A file for the agent to work on; repeat for more
    #[arg(long = "file", short, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where to copy the files that the agent hands over
    #[arg(long, short, value_name = "DIR", default_value = "outputs")]
    out: PathBuf,
    /// Continue this thread, or start one with this id
    #[arg(long, value_name = "ID")]
    thread: Option<ThreadId>,
    /// Answer what the thread is waiting for: approve, reject, or JSON
    #[arg(long, requires = "thread", conflicts_with = "task")]
    answer: Option<String>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    /// A model's name in the config
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// flash, thinking, pro or ultra [default: plans and delegates, at the model's own effort]
    #[arg(long)]
    mode: Option<Mode>,
    /// A custom agent's name
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Save the model's replies to this file
    #[arg(long, value_name = "FILE", requires = "task", conflicts_with = "replay")]
    record: Option<PathBuf>,
    /// Take the model's replies from a recording. The tools really run; no key is needed
    #[arg(long, value_name = "FILE", conflicts_with_all = ["model", "mode"])]
    replay: Option<PathBuf>,
    #[command(flatten)]
    places: Places,
}

struct Signals {
    interrupt: unix::Signal,
    terminate: unix::Signal,
}

impl RunTask {
    pub async fn run(mut self) -> Result<ExitCode> {
        if self.task.as_deref() == Some("-") {
            self.task = Some(std::io::read_to_string(std::io::stdin()).context("cannot read the task from stdin")?);
        }
        if self.task.as_ref().is_some_and(|task| task.trim().is_empty()) {
            bail!("the task is empty; say what Sika is to do");
        }
        let (harness, options) = self.harness().await?;
        let thread = self.thread.clone().unwrap_or_else(ThreadId::random);
        let delivery = Delivery::prepare(&harness, &thread, &self.out).await?;
        files::upload(&harness, &thread, &self.files)?;

        let mut signals = Signals {
            interrupt: unix::signal(SignalKind::interrupt())?,
            terminate: unix::signal(SignalKind::terminate())?,
        };
        let mut run = self.start(&harness, &thread, options).await?;
        let mut display = Display::new(!self.json && std::io::stdout().is_terminal());
        let (outcome, questions) = loop {
            let Some(outcome) = watch(&harness, &run, &mut display, &mut signals).await? else {
                harness.shut_down().await;
                eprintln!("Stopped. To go on from here: sika run --thread {thread}");
                return Ok(ExitCode::from(143));
            };
            let questions = harness.state(&thread, |state| state.questions().to_vec()).await?;
            let answer = tokio::select! {
                answer = questions::ask(&questions), if outcome == Outcome::Paused => answer,
                _ = signals.interrupt.recv(), if outcome == Outcome::Paused => None,
                else => None,
            };
            let Some(answer) = answer else { break (outcome, questions) };
            let mut task = Task::on(thread.clone());
            task.answer = Some(answer);
            run = harness.submit(task).await?;
        };

        let paths = match self.task {
            Some(_) => display.presented.clone(),
            None => harness.state(&thread, |state| state.presented().iter().cloned().collect()).await?,
        };
        let (copied, all_copied) = delivery.copy(&paths);
        let usage = harness.store().run(&run.id).await?.usage.total;
        let (status, code) = verdict(&outcome);
        let result = if self.json {
            let mut usage_json = json!(usage);
            usage_json["cache_hit_rate"] = usage.cache_hit_rate().into();
            let (answer, message) = (&display.answer, outcome.message());
            json!({"status": status, "answer": answer, "message": message, "files": copied, "questions": questions, "thread_id": thread, "run_id": run.id, "usage": usage_json}).to_string()
        } else {
            display.unshown_answer().into()
        };
        if !result.is_empty() {
            // A reader such as `head` may leave early.
            let _ = writeln!(std::io::stdout(), "{}", result.trim_end());
        }
        display::conclude(&outcome, &thread, &questions, &copied, usage);
        let _ = tokio::time::timeout(CHORE_WAIT, harness.idle()).await;
        Ok(ExitCode::from(if all_copied { code } else { code.max(1) }))
    }

    async fn harness(&mut self) -> Result<(Harness, RunOptions)> {
        let config = load(Sources { without_models: self.replay.is_some(), ..self.places.sources() })?;
        let usual = RunOptions { plan: true, subagents: true, ..RunOptions::default() };
        let mut options =
            RunOptions { model: self.model.clone(), agent: self.agent.clone(), ..self.mode.map_or(usual, Into::into) };
        let mut builder = Harness::builder(config);
        if let Some(path) = &self.replay {
            let (tape, recording) = Tape::play(path).map_err(|problem| anyhow!(problem))?;
            recording.note.iter().for_each(|note| eprintln!("{}", printable(note)));
            self.task.get_or_insert(recording.task);
            (builder, options) = (builder.tape(tape), recording.options);
        } else if let (Some(path), Some(task)) = (&self.record, &self.task) {
            builder = builder.tape(Tape::record(path, task, &options).map_err(|problem| anyhow!(problem))?);
        }
        let harness = builder.build().await?;
        let names: Vec<&str> = harness.models().map(|model| model.name.as_str()).collect();
        match &self.model {
            _ if names.is_empty() => Err(HarnessError::NoModel.into()),
            Some(name) if !names.contains(&name.as_str()) => {
                bail!("there is no model `{name}`; there are: {}", names.join(", "))
            }
            _ => Ok((harness, options)),
        }
    }

    /// Submits the task. With none, it finds the thread's unfinished run, or goes on from its last.
    async fn start(&self, harness: &Harness, thread: &ThreadId, options: RunOptions) -> Result<RunRecord> {
        let mut task = Task::on(thread.clone());
        task.when_busy = WhenBusy::Enqueue;
        if let Some(text) = &self.task {
            task = task.saying(text).with_options(options);
        } else if let Some(last) = harness.store().runs(thread, 1, 0).await?.pop()
            && !matches!(last.status, RunStatus::Ended(_))
        {
            harness.adopt(thread);
            return Ok(last);
        } else {
            task.answer = self
                .answer
                .as_ref()
                .map(|text| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text.as_str())));
            task.options =
                Some(options).filter(|_| self.model.is_some() || self.mode.is_some() || self.agent.is_some());
        }
        let run = harness.submit(task).await?;
        if run.status == RunStatus::Pending {
            eprintln!("Waiting for the thread's earlier run to end.");
        }
        Ok(run)
    }
}

/// Shows the run until it ends. `None` means that this process was told to end first.
async fn watch(
    harness: &Harness,
    run: &RunRecord,
    display: &mut Display,
    signals: &mut Signals,
) -> Result<Option<Outcome>> {
    let (mut follower, mut is_cancelling) = (harness.follow(&run.id, Cursor::default()), false);
    loop {
        tokio::select! {
            progress = follower.next() => {
                let progress = progress?;
                display.show(&progress);
                if let Update::End(outcome) = progress.update {
                    return Ok(Some(outcome));
                }
            }
            _ = signals.interrupt.recv() => {
                if std::mem::replace(&mut is_cancelling, true) {
                    return Ok(None);
                }
                harness.signal(&run.id, Signal::Cancel).await?;
            }
            _ = signals.terminate.recv() => return Ok(None),
        }
    }
}

fn verdict(outcome: &Outcome) -> (&'static str, u8) {
    match outcome {
        Outcome::Completed => ("success", 0),
        Outcome::Failed { .. } => ("error", 1),
        Outcome::Capped { .. } => ("capped", 3),
        Outcome::TimedOut => ("timeout", 3),
        Outcome::Paused => ("paused", 4),
        Outcome::Cancelled => ("cancelled", 130),
    }
}
