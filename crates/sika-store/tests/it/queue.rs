//! One writer to a thread, and a job for whoever lives to do it.

use bytes::Bytes;
use sika_core::{Entry, Event, Journal, ThreadId};
use sika_store::{NewRun, Store, StoreError};

use crate::{end, new_run};

#[tokio::test]
async fn a_job_passes_to_another_process_only_when_its_own_is_gone() {
    let (folder, thread) = (tempfile::tempdir().expect("a folder"), ThreadId::random());
    let [first, second] = [(); 2].map(|()| Store::open(folder.path()).expect("a store"));
    let (run, _) = first.submit(new_run(&thread, vec![Event::user("one")])).await.expect("it is accepted");
    assert_eq!(second.jobs().await.expect("it reads"), []);
    drop(first);
    let job = second.jobs().await.expect("it reads").remove(0);
    assert_eq!(second.claim_run(job).await.expect("it writes").map(|run| run.id), Some(run.id));
}

#[tokio::test]
async fn a_stale_writer_is_fenced_and_a_run_submitted_twice_is_one() {
    let (folder, thread) = (tempfile::tempdir().expect("a folder"), ThreadId::random());
    let store = Store::open(folder.path()).expect("a store");
    let (run, has_started) = store.submit(new_run(&thread, vec![Event::user("one")])).await.expect("it is accepted");
    let again =
        store.submit(NewRun { id: run.id.clone(), ..new_run(&thread, Vec::new()) }).await.expect("it is accepted");
    assert_eq!((has_started, again), (true, (run.clone(), false)));
    assert!(store.append(&thread, Entry::chain(1, Some(&run.id), [Event::user("late")]), true).await.is_err());
    assert!(matches!(store.annotate(&thread, None, vec![Event::user("aside")]).await, Err(StoreError::Busy(_))));
    end(&store, &run).await;
    assert_eq!(store.run_entries(&run.id).await.expect("it reads").len(), 3);
}

#[tokio::test]
async fn a_blob_lasts_as_long_as_any_thread_names_it_and_then_frees_its_space() {
    let folder = tempfile::tempdir().expect("a folder");
    let (store, threads) = (Store::open(folder.path()).expect("a store"), [ThreadId::random(), ThreadId::random()]);
    let content = Bytes::from(vec![7; 20 << 20]);
    for thread in &threads {
        store.create_thread(thread.clone(), Default::default()).await.expect("it writes");
        store.put_blob(thread, content.clone()).await.expect("it writes");
    }
    for (thread, is_left) in threads.iter().zip([true, false]) {
        store.delete_thread(thread).await.expect("it writes");
        assert_eq!(store.blob(&sika_core::BlobId::of(&content)).await.expect("it reads").is_some(), is_left);
    }
    assert!(folder.path().join("sika.db").metadata().expect("it exists").len() < 1 << 20);
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let folder = tempfile::tempdir().expect("a folder");
    let database = rusqlite::Connection::open(folder.path().join("sika.db")).expect("a database");
    database.pragma_update(None, "user_version", sika_store::FORMAT_VERSION + 1).expect("it writes");
    assert!(Store::open(folder.path()).is_err_and(|error| error.to_string().contains("newer Sika")));
}
