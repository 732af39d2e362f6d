//! Staying with a run until it ends, or this process is told to.

use anyhow::Result;
use sika::{Cursor, Harness, Outcome, RunRecord, Signal, Update};
use tokio::signal::unix::{self, SignalKind};

use super::display::Viewer;

pub enum Ending {
    Ended(Outcome),
    /// A signal made this process leave the run on the queue, and this is its exit status.
    Left(u8),
}

pub const INTERRUPTED: u8 = 130;
pub const TERMINATED: u8 = 143;

pub struct Signals {
    interrupt: unix::Signal,
    terminate: unix::Signal,
}

impl Signals {
    pub fn listen() -> Result<Self> {
        let (interrupt, terminate) = (unix::signal(SignalKind::interrupt())?, unix::signal(SignalKind::terminate())?);
        Ok(Self { interrupt, terminate })
    }

    /// The exit status that stands for the next signal.
    async fn next(&mut self) -> u8 {
        tokio::select! {
            _ = self.interrupt.recv() => INTERRUPTED,
            _ = self.terminate.recv() => TERMINATED,
        }
    }

    /// Does `work`, unless a signal comes first.
    pub async fn or<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            done = work => Some(done),
            _ = self.next() => None,
        }
    }
}

/// Shows the run as it goes. The first Ctrl-C cancels it.
pub async fn watch(
    harness: &Harness,
    run: &RunRecord,
    display: &mut impl Viewer,
    signals: &mut Signals,
) -> Result<Ending> {
    let (mut follower, mut is_cancelling) = (harness.follow(&run.id, Cursor::default()), false);
    loop {
        tokio::select! {
            progress = follower.next() => {
                let progress = progress?;
                display.show(&progress);
                if let Update::End(outcome) = progress.update {
                    return Ok(Ending::Ended(outcome));
                }
            }
            () = display.refresh() => {}
            status = signals.next() => {
                if status != INTERRUPTED || std::mem::replace(&mut is_cancelling, true) {
                    display.end_line();
                    harness.shut_down().await;
                    return Ok(Ending::Left(status));
                }
                harness.signal(&run.id, Signal::Cancel).await?;
            }
        }
    }
}
