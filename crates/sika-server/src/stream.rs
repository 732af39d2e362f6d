//! A run as server-sent events. An event's id is the follower's cursor, so a client that comes back
//! with `Last-Event-ID` gets every event once, even after a restart.

use std::fmt::Write;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderName, LOCATION};
use axum::response::{IntoResponse, Response};
use sika_core::RunId;
use sika_harness::{Cursor, Follower, Progress, Update};
use sika_store::{RunRecord, Signal, StoreError};

use crate::App;
use crate::shapes::events::{Frame, Translator};
use crate::shapes::run_body::Kept;

const HEARTBEAT: Duration = Duration::from_secs(15);
/// What is ready goes out in one write, up to about this much.
const BATCH_BYTES: usize = 64 << 10;

pub fn respond(app: App, record: &RunRecord, kept: &Kept, last_event: Option<&str>, guard: CancelOnLeave) -> Response {
    // Any other id, such as the SDKs' `-1`, asks for the run from its start.
    let resumed = last_event.and_then(|id| {
        let (cursor, part) = id.split_once('+').unwrap_or((id, ""));
        Some((
            cursor.parse::<Cursor>().ok()?,
            part.split_once('+').and_then(|(seq, sent)| Some((seq.parse().ok()?, sent.parse().ok()?))),
        ))
    });
    let translator = Translator::new(record.thread.clone(), record.id.clone(), kept);
    let mut opening = String::new();
    if resumed.is_none() {
        write_frame(&mut opening, &translator.opening(), "0");
    }
    let (cursor, partly_sent) = resumed.unwrap_or_default();
    let last_id = cursor.to_string();
    let mut writer = Writer {
        follower: app.harness.follow(&record.id, cursor),
        app,
        translator,
        last_id,
        partly_sent,
        has_ended: false,
    };
    let body = async_stream::try_stream! {
        yield opening;
        while !writer.has_ended {
            yield writer.next_batch().await?;
        }
        guard.disarm();
    };
    let headers = [
        (CONTENT_TYPE, "text/event-stream".into()),
        (CACHE_CONTROL, "no-cache".into()),
        (HeaderName::from_static("x-accel-buffering"), "no".into()),
        // The SDKs reconnect here by themselves, after their own base path.
        (LOCATION, format!("/threads/{}/runs/{}/stream", record.thread, record.id)),
    ];
    (headers, Body::from_stream::<futures::stream::BoxStream<Result<String, StoreError>>>(Box::pin(body)))
        .into_response()
}

struct Writer {
    app: App,
    follower: Follower,
    translator: Translator,
    last_id: String,
    /// An entry that makes several events, and how many of them the client has had.
    partly_sent: Option<(u64, usize)>,
    has_ended: bool,
}

impl Writer {
    async fn next_batch(&mut self) -> Result<String, StoreError> {
        let (mut batch, deadline) = (String::new(), tokio::time::Instant::now() + HEARTBEAT);
        while batch.is_empty() {
            let Ok(progress) = tokio::time::timeout_at(deadline, self.follower.next()).await else {
                return Ok(": heartbeat\n\n".into());
            };
            self.write(&progress?, &mut batch).await?;
            while !self.has_ended
                && batch.len() < BATCH_BYTES
                && let Some(progress) = self.follower.at_hand()
            {
                self.write(&progress, &mut batch).await?;
            }
        }
        Ok(batch)
    }

    async fn write(&mut self, progress: &Progress, batch: &mut String) -> Result<(), StoreError> {
        let frames = self.translator.frames(&self.app, progress, self.follower.is_behind()).await?;
        let before = std::mem::replace(&mut self.last_id, self.follower.cursor().to_string());
        let seq = if let Update::Entry(entry) = &progress.update { entry.seq } else { 0 };
        let sent =
            self.partly_sent.take_if(|(partial, _)| *partial == seq && !frames.is_empty()).map_or(0, |(_, sent)| sent);
        for (count, frame) in (1..).zip(&frames).skip(sent) {
            if count == frames.len() {
                write_frame(batch, frame, &self.last_id);
            } else {
                write_frame(batch, frame, &format!("{before}+{seq}+{count}"));
            }
        }
        self.has_ended = matches!(progress.update, Update::End(_));
        Ok(())
    }
}

fn write_frame(out: &mut String, (name, data): &Frame, id: &str) {
    let _ = write!(out, "event: {name}\ndata: {data}\nid: {id}\n\n");
}

/// Cancels a run whose client asked for that and then went away.
pub struct CancelOnLeave(Option<(App, RunId)>);

impl CancelOnLeave {
    pub fn new(app: &App, run: &RunId, wanted: bool) -> Self {
        Self(wanted.then(|| (app.clone(), run.clone())))
    }

    pub fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for CancelOnLeave {
    fn drop(&mut self) {
        if let Some((app, run)) = self.0.take().filter(|(app, _)| !app.closing.is_cancelled()) {
            tokio::spawn(async move { app.harness.signal(&run, Signal::Cancel).await });
        }
    }
}
