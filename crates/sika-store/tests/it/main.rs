//! The store through its public surface.

mod branches;
mod queue;

use serde_json::Value;
use sika_core::{Entry, Event, Journal, Outcome, RunId, ThreadId};
use sika_store::{NewRun, NewThread, RunRecord, Store, WhenBusy};

fn new_run(thread: &ThreadId, input: Vec<Event>) -> NewRun {
    NewRun {
        id: RunId::random(),
        thread: thread.clone(),
        new_thread: Some(NewThread::default()),
        when_busy: WhenBusy::Enqueue,
        start: true,
        not_before: None,
        priority: 0,
        listed: true,
        input,
        blobs: Vec::new(),
        webhook: None,
        options: Value::Null,
        request: Value::Null,
    }
}

async fn end(store: &Store, run: &RunRecord) {
    let head = store.tips(&run.thread).await.expect("the thread exists")[0];
    let last = Entry::chain(head, Some(&run.id), [Event::RunEnded(Outcome::Completed)]);
    store.append(&run.thread, last, true).await.expect("the run is the thread's writer");
}
