//! What a tool has printed so far. It lives in memory only, and only its end is kept: the tool's
//! result is the record.

use tokio::sync::watch;

use crate::{Live, ToolContext};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Printout {
    pub call_id: String,
    /// How many bytes came before `text`.
    pub offset: usize,
    pub text: String,
}

impl Printout {
    pub const MAX_BYTES: usize = 16 << 10;

    pub fn end(&self) -> usize {
        self.offset + self.text.len()
    }

    /// What is left of it from the byte `from` on.
    pub fn since(&self, from: usize) -> Self {
        let start = self.text.ceil_char_boundary(from.saturating_sub(self.offset));
        Self { call_id: self.call_id.clone(), offset: self.offset + start, text: self.text[start..].into() }
    }
}

/// Shows a call's output to the run's readers, until it is dropped.
pub struct Printer {
    live: watch::Sender<Live>,
    call_id: String,
}

impl Printer {
    pub fn new(context: &ToolContext<'_>) -> Self {
        Self { live: context.run.live.clone(), call_id: context.call.id.clone() }
    }

    /// Adds `text`, which follows `skipped` bytes that nobody will see.
    pub fn print(&self, skipped: usize, text: &str) {
        self.live.send_modify(|live| {
            let printout = live.printouts.entry(self.call_id.clone()).or_default();
            if skipped > 0 {
                (printout.offset, printout.text) = (printout.end() + skipped, String::new());
            }
            printout.call_id.clone_from(&self.call_id);
            printout.text += text;
            *printout = printout.since(printout.end().saturating_sub(Printout::MAX_BYTES));
        });
    }
}

impl Drop for Printer {
    fn drop(&mut self) {
        self.live.send_if_modified(|live| {
            live.printouts.remove(&self.call_id);
            false
        });
    }
}
