//! A run on the screen. The block of Markdown being written and the calls under way are drawn again
//! as they change; whatever is finished stays.

use std::time::{Duration, Instant};

use sika::{Delegation, Event, Printout, Progress, ToolCall, ToolResult, Update, one_line};

use super::line::{ACCENT, BAD, BOLD, DIM, GOOD, Line, NOTICE, PLAIN};
use super::markdown;
use super::screen::Screen;
use crate::cli::run::display::{Viewer, cause, describe};

const FRAME: Duration = Duration::from_millis(60);
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const OUTPUT_LINES: usize = 5;
/// What these do is shown in its own way.
const UNLISTED: [&str; 2] = ["write_todos", "ask_clarification"];

pub struct View {
    pub screen: Screen,
    pub presented: Vec<String>,
    /// The run's first message was not typed here, so it is to be shown.
    pub echoes_input: bool,
    /// The end of the reply, which more text may still change.
    unsettled: String,
    /// Some of the reply under way can no longer be taken off the screen.
    has_settled: bool,
    calls: Vec<Call>,
    doing: String,
    began: Instant,
    drawn: Instant,
}

struct Call {
    id: String,
    label: Line,
    /// The end of its output, or of its sub-agent's steps.
    output: String,
}

impl View {
    pub fn new() -> Self {
        let (presented, unsettled, calls, doing) = Default::default();
        let now = Instant::now();
        Self {
            screen: Screen::new(),
            presented,
            echoes_input: false,
            unsettled,
            has_settled: false,
            calls,
            doing,
            began: now,
            drawn: now,
        }
    }

    /// `open_calls` were left for this run by an earlier one.
    pub fn begin(&mut self, open_calls: &[ToolCall]) {
        (self.began, self.doing) = (Instant::now(), "Waiting for the thread".into());
        self.calls = open_calls.iter().map(Call::new).collect();
        self.echoes_input = false;
        self.screen.echo(false);
    }

    /// Shows an entry from before, or from another client.
    pub fn recall(&mut self, event: &Event) {
        match event {
            Event::User(user) => {
                self.screen.gap();
                let width = self.screen.width().saturating_sub(2);
                let text = user.text();
                let lines = text.lines().flat_map(|line| Line::of(PLAIN, line).wrap(width));
                let marks = std::iter::once("› ").chain(std::iter::repeat("  "));
                self.screen.keep(marks.zip(lines).map(|(mark, line)| Line::of(ACCENT.bold(), mark).then(&line)));
                self.screen.gap();
            }
            Event::Reply(reply) => self.unsettled.clone_from(&reply.text),
            _ => {}
        }
        self.record(event);
    }

    fn record(&mut self, event: &Event) {
        match event {
            Event::RunStarted => self.doing = "Thinking".into(),
            Event::Reply(reply) => {
                self.settle(self.unsettled.len());
                (self.has_settled, self.doing) = (false, "Thinking".into());
                self.calls = reply.calls.iter().map(Call::new).collect();
            }
            Event::ToolResult(result) => self.finish_call(result),
            Event::Presented { paths } => self.presented.extend(paths.iter().cloned()),
            Event::Retry(_) | Event::Notice(_) => self.screen.keep_text(NOTICE, &describe(event).join("\n")),
            _ => self.screen.keep_text(DIM, &describe(event).join("\n")),
        }
    }

    fn settle(&mut self, length: usize) {
        let lines = markdown::render(self.unsettled.drain(..length).as_str(), self.screen.width());
        if !lines.is_empty() {
            self.has_settled = true;
            self.screen.gap();
            self.screen.keep(lines);
        }
    }

    fn finish_call(&mut self, result: &ToolResult) {
        let call = self.calls.extract_if(.., |call| call.id == result.call_id).next();
        if !result.failed && UNLISTED.contains(&&*result.name) {
            return;
        }
        let label = call.map_or_else(|| Line::of(BOLD, &result.name), |call| call.label);
        let time =
            if result.elapsed_ms < 500 { String::new() } else { format!("  {:.1} s", result.elapsed_ms as f64 / 1e3) };
        let mark = if result.failed { Line::of(BAD, "✗ ") } else { Line::of(GOOD, "✓ ") };
        let width = self.screen.width();
        self.screen.keep([mark.then(&label).cut(width.saturating_sub(time.len())).and(DIM, &time)]);
        self.screen.keep(result.failed.then(|| Line::of(DIM, &format!("  {}", cause(result))).cut(width)));
    }

    fn hear(&mut self, call_id: &str, text: &str) {
        if let Some(Call { output, .. }) = self.calls.iter_mut().find(|call| call.id == call_id) {
            *output += text;
            output.drain(..output.ceil_char_boundary(output.len().saturating_sub(Printout::MAX_BYTES)));
        }
    }

    fn hear_child(&mut self, child: &Delegation, event: &Event) {
        describe(event).iter().for_each(|line| self.hear(&child.call_id, &format!("{line}\n")));
    }

    fn passing(&self) -> Vec<Line> {
        let mut lines = markdown::render(&self.unsettled, self.screen.width());
        if !lines.is_empty() && !self.screen.ends_blank() {
            lines.insert(0, Line::default());
        }
        let elapsed = self.began.elapsed();
        let spinner = Line::of(ACCENT, SPINNER[(elapsed.as_millis() / 100) as usize % SPINNER.len()]).and(PLAIN, " ");
        for call in &self.calls {
            lines.push(spinner.clone().then(&call.label));
            let last: Vec<&str> = call.output.lines().rev().take(OUTPUT_LINES).collect();
            lines.extend(last.into_iter().rev().map(|line| Line::of(DIM, &format!("  │ {}", as_last_drawn(line)))));
        }
        let status = format!("{} s · Ctrl-C stops", elapsed.as_secs());
        lines.push(match self.calls.is_empty() {
            true => spinner.and(DIM, &format!("{} · {status}", self.doing)),
            false => Line::of(DIM, &format!("  {status}")),
        });
        lines
    }
}

impl Viewer for View {
    fn show(&mut self, Progress { child, update }: &Progress) {
        match (child, update) {
            (Some(child), Update::Entry(entry)) => self.hear_child(child, &entry.event),
            (Some(_), _) => {}
            (None, Update::Delta(delta)) => {
                self.unsettled += &delta.text;
                if let Some((_, name)) = delta.calls.iter().rev().find_map(|call| call.opens.as_ref()) {
                    self.doing = format!("Preparing {}", one_line(name));
                } else if !delta.text.is_empty() {
                    self.doing = "Writing".into();
                }
            }
            (None, Update::Discard { .. }) => {
                self.unsettled.clear();
                if std::mem::take(&mut self.has_settled) {
                    self.screen.keep_text(NOTICE, "! The reply above broke off, and does not count.");
                }
            }
            (None, Update::Output(printout)) => self.hear(&printout.call_id, &printout.text),
            (None, Update::Entry(entry)) if self.echoes_input && matches!(entry.event, Event::User(_)) => {
                self.recall(&entry.event)
            }
            (None, Update::Entry(entry)) => self.record(&entry.event),
            (None, Update::End(_)) => self.end_line(),
        }
    }

    fn end_line(&mut self) {
        self.settle(self.unsettled.len());
        self.screen.draw(Vec::new());
        self.screen.echo(true);
    }

    async fn refresh(&mut self) {
        tokio::time::sleep_until((self.drawn + FRAME).into()).await;
        self.settle(markdown::settled(&self.unsettled));
        self.screen.draw(self.passing());
        self.drawn = Instant::now();
    }
}

impl Call {
    fn new(call: &ToolCall) -> Self {
        let label = Line::of(BOLD, &call.name).and(PLAIN, format!(" {}", call.caption()).trim_end());
        Self { id: call.id.clone(), label, output: String::new() }
    }
}

/// A progress bar goes back to the start of its line, and may have colours.
fn as_last_drawn(line: &str) -> String {
    anstream::adapter::strip_str(line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default()).to_string()
}
