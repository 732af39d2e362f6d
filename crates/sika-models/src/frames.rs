//! Cuts a response body into JSON events, however the network split its bytes. The body may be
//! server-sent events, JSON lines or one JSON document, whatever its content type claims.

use serde_json::value::RawValue;

use crate::fault::Fault;
use crate::json::is_object;

const MAX_EVENT: usize = 16 << 20;
/// How much of a body that is none of these is kept, to show what came instead.
const MAX_STRAY: usize = 2 << 10;

const FIELDS: [&str; 5] = [":", "data:", "event:", "id:", "retry:"];

/// Takes an event and says whether it was the last.
pub type Emit<'a> = &'a mut dyn FnMut(&str) -> Result<bool, Fault>;

#[derive(Default)]
pub struct Framer {
    /// The start of a line whose end has not arrived.
    line: Vec<u8>,
    after_cr: bool,
    /// The data lines of the current event, or all of a document.
    data: String,
    data_lines: usize,
    in_document: bool,
    /// Whether the body has shown itself to be events of some kind.
    framed: bool,
    stray: String,
}

impl Framer {
    /// Returns whether the last event has been seen.
    pub fn push(&mut self, mut bytes: &[u8], emit: Emit) -> Result<bool, Fault> {
        while let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) {
            let second_half = self.after_cr && end == 0 && bytes[0] == b'\n' && self.line.is_empty();
            self.after_cr = bytes[end] == b'\r';
            if !second_half && self.end_line(&bytes[..end], emit)? {
                return Ok(true);
            }
            bytes = &bytes[end + 1..];
        }
        self.line.extend_from_slice(bytes);
        if self.line.len() + self.data.len() > MAX_EVENT { Err(Fault::TooLarge) } else { Ok(false) }
    }

    /// Handles what is left when the body ends. Half an event is dropped.
    pub fn finish(&mut self, emit: Emit) -> Result<(), Fault> {
        if self.end_line(&[], emit)? {
            return Ok(());
        }
        if self.data.trim() == "[DONE]" || is_object(&self.data) {
            return self.dispatch(emit).map(drop);
        }
        for event in serde_json::from_str::<Vec<&RawValue>>(&self.data).unwrap_or_default() {
            emit(event.get())?;
        }
        if self.framed || self.stray.is_empty() { Ok(()) } else { Err(Fault::Foreign(self.stray.clone())) }
    }

    fn end_line(&mut self, tail: &[u8], emit: Emit) -> Result<bool, Fault> {
        let whole;
        let line = if self.line.is_empty() {
            tail
        } else {
            self.line.extend_from_slice(tail);
            whole = std::mem::take(&mut self.line);
            &whole
        };
        match std::str::from_utf8(line) {
            Ok(line) => self.take_line(line, emit),
            Err(_) => self.take_line(&String::from_utf8_lossy(line), emit),
        }
    }

    fn take_line(&mut self, line: &str, emit: Emit) -> Result<bool, Fault> {
        let line = line.trim_start_matches('\u{feff}').trim_ascii_start();
        if self.in_document {
            self.data.push_str(line);
        } else if line.is_empty() {
            return self.dispatch(emit);
        } else if let Some(data) = line.strip_prefix("data:") {
            self.framed = true;
            // Some servers leave out the blank line between events.
            if self.data_lines == 1 && is_object(&self.data) && self.dispatch(emit)? {
                return Ok(true);
            }
            self.data.extend([data.strip_prefix(' ').unwrap_or(data), "\n"]);
            self.data_lines += 1;
        } else if let Some(error) = line.strip_prefix("error:") {
            return Err(Fault::reported(error));
        } else if is_object(line) {
            self.framed = true;
            return Ok(self.dispatch(emit)? || emit(line)?);
        } else if !self.framed && self.stray.is_empty() && line.starts_with(['{', '[']) {
            self.in_document = true;
            self.data.push_str(line);
        } else if FIELDS.iter().any(|field| line.starts_with(field) || field.starts_with(line)) {
            // Comments and the other fields carry nothing that the data does not.
        } else if self.stray.len() < MAX_STRAY {
            self.stray.extend([line, " "]);
        }
        Ok(false)
    }

    fn dispatch(&mut self, emit: Emit) -> Result<bool, Fault> {
        let event = self.data.trim_ascii();
        let last = !event.is_empty() && emit(event)?;
        self.data.clear();
        self.data_lines = 0;
        Ok(last)
    }
}
