//! Reads a run's server-sent events.

use std::pin::Pin;

use futures::TryStreamExt;
use reqwest::Response;
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, Lines};
use tokio_util::io::StreamReader;

use crate::{patiently, strict};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    pub event: String,
    pub data: Value,
    pub id: Option<String>,
}

impl Event {
    /// The piece of the lead agent's answer that this event carries, which may be empty.
    pub fn text(&self) -> String {
        let message = &self.data[0];
        let from_model = message["type"] == "AIMessageChunk" || message["type"] == "ai";
        if self.event == "messages" && from_model { strict::text(message).into() } else { String::new() }
    }
}

/// All the answer text in these events.
pub fn answer(events: &[Event]) -> String {
    events.iter().map(Event::text).collect()
}

/// An open event stream. Dropping it disconnects.
pub struct Events {
    location: Option<String>,
    lines: Lines<Pin<Box<dyn AsyncBufRead + Send>>>,
}

impl Events {
    /// Reads a response as events, and panics if it is a refusal.
    pub async fn open(response: Response) -> Self {
        let status = response.status();
        assert!(status.is_success(), "the server answered {status}: {}", response.text().await.unwrap_or_default());
        let location = response.headers().get("content-location").and_then(|path| path.to_str().ok()).map(Into::into);
        let body: Pin<Box<dyn AsyncBufRead + Send>> =
            Box::pin(StreamReader::new(response.bytes_stream().map_err(std::io::Error::other)));
        Self { location, lines: body.lines() }
    }

    /// The path of the run that this stream started.
    pub fn run_path(&self) -> String {
        self.location.clone().expect("the response has a Content-Location")
    }

    /// The next event, or none once the stream has ended or broken.
    pub async fn next(&mut self) -> Option<Event> {
        patiently("the next event", self.read()).await
    }

    /// All the remaining events.
    pub async fn collect(mut self) -> Vec<Event> {
        let mut events = Vec::new();
        while let Some(event) = self.next().await {
            events.push(event);
        }
        events
    }

    /// All the remaining answer text.
    pub async fn answer(self) -> String {
        answer(&self.collect().await)
    }

    async fn read(&mut self) -> Option<Event> {
        let (mut event, mut data) = (Event::default(), String::new());
        loop {
            let line = self.lines.next_line().await.ok()??;
            match line.split_once(':').map(|(name, value)| (name, value.strip_prefix(' ').unwrap_or(value))) {
                Some(("event", name)) => event.event = name.into(),
                Some(("id", id)) => event.id = Some(id.into()),
                Some(("data", piece)) => data.extend([piece, "\n"]),
                None if line.is_empty() && !data.is_empty() => {
                    event.data = serde_json::from_str(&data).unwrap_or_else(|_| data.trim_end().into());
                    return Some(event);
                }
                _ => {}
            }
        }
    }
}
