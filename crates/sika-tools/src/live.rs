//! Shows a command's output while it runs. One that ends quickly wakes no reader.

use std::sync::Arc;
use std::time::Duration;

use encoding_rs::UTF_8;
use parking_lot::Mutex;
use sika_core::{Printer, Printout, ToolContext};
use tokio::task::AbortHandle;

const QUIET_AT_FIRST: Duration = Duration::from_millis(300);
const INTERVAL: Duration = Duration::from_millis(100);

pub struct LiveOutput {
    unshown: Arc<Mutex<Unshown>>,
    ticker: AbortHandle,
}

struct Unshown {
    bytes: Vec<u8>,
    skipped: usize,
    /// Taken when the command ends, so that nothing is shown after its result.
    printer: Option<Printer>,
}

impl LiveOutput {
    pub fn new(context: &ToolContext<'_>) -> Self {
        let unshown =
            Arc::new(Mutex::new(Unshown { bytes: Vec::new(), skipped: 0, printer: Some(Printer::new(context)) }));
        Self { ticker: tokio::spawn(show(unshown.clone())).abort_handle(), unshown }
    }

    pub fn push(&self, bytes: &[u8]) {
        let mut unshown = self.unshown.lock();
        unshown.bytes.extend(bytes);
        if unshown.bytes.len() > 2 * Printout::MAX_BYTES {
            let excess = unshown.bytes.len() - Printout::MAX_BYTES;
            unshown.bytes.drain(..excess);
            unshown.skipped += excess;
        }
    }
}

async fn show(unshown: Arc<Mutex<Unshown>>) {
    tokio::time::sleep(QUIET_AT_FIRST).await;
    let mut decoder = UTF_8.new_decoder();
    loop {
        if let Unshown { bytes, skipped, printer: Some(printer) } = &mut *unshown.lock()
            && !bytes.is_empty()
        {
            let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
            let _ = decoder.decode_to_string(&std::mem::take(bytes), &mut text, false);
            printer.print(std::mem::take(skipped), &text);
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

impl Drop for LiveOutput {
    fn drop(&mut self) {
        self.ticker.abort();
        self.unshown.lock().printer = None;
    }
}
