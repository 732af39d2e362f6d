//! The terminal as lines that stay, and below them a few that are drawn again as they change. The
//! scrollback is the terminal's own. Where stdout is not a terminal, only the lines that stay appear.

use std::io::{IsTerminal, Write, stdin, stdout};

use anstyle::Style;
use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector, Termios};

use super::line::Line;

/// Longer lines of prose are hard to read.
const MAX_WIDTH: usize = 120;

pub struct Screen {
    pub is_styled: bool,
    can_redraw: bool,
    /// How the terminal was set when the chat began.
    usual: Option<Termios>,
    unwritten: String,
    /// The widths of the lines that are to be drawn again.
    passing: Vec<usize>,
    ends_blank: bool,
}

impl Screen {
    pub fn new() -> Self {
        let can_redraw = stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let is_styled = can_redraw && std::env::var_os("NO_COLOR").is_none_or(|wish| wish.is_empty());
        let usual = termios::tcgetattr(stdin()).ok();
        Self { is_styled, can_redraw, usual, unwritten: String::new(), passing: Vec::new(), ends_blank: true }
    }

    fn size(&self) -> (usize, usize) {
        let size = termios::tcgetwinsize(stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
        size.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into()))
    }

    pub fn width(&self) -> usize {
        self.size().0.min(MAX_WIDTH)
    }

    /// Adds lines that stay. They appear with the next [`Screen::draw`].
    pub fn keep(&mut self, lines: impl IntoIterator<Item = Line>) {
        for line in lines {
            self.ends_blank = line.is_empty();
            self.unwritten += &(line.render(self.is_styled) + "\n");
        }
    }

    /// Adds wrapped text that stays.
    pub fn keep_text(&mut self, style: Style, text: &str) {
        let width = self.width();
        self.keep(text.lines().flat_map(|line| Line::of(style, line).wrap(width)));
    }

    pub fn say(&mut self, style: Style, text: &str) {
        self.keep_text(style, text);
        self.draw(Vec::new());
    }

    /// Makes sure of one blank line.
    pub fn gap(&mut self) {
        self.keep((!self.ends_blank).then(Line::default));
    }

    pub fn ends_blank(&self) -> bool {
        self.ends_blank
    }

    /// Something else, such as the prompt, has written a line.
    pub fn was_written_to(&mut self) {
        self.ends_blank = false;
    }

    /// Writes what was kept, and puts as many of the last `passing` lines as fit in place of the old ones.
    pub fn draw(&mut self, passing: Vec<Line>) {
        let (columns, rows) = self.size();
        // A window that was narrowed has folded them.
        let mut out = match self.passing.drain(..).map(|width| width.div_ceil(columns).max(1)).sum::<usize>() {
            0 => String::new(),
            // The first goes by itself: some terminals copy the screen to the scrollback if it is cleared from the top.
            up => format!("\r\x1b[{up}A\x1b[2K\x1b[B\x1b[J\x1b[A"),
        };
        out += &std::mem::take(&mut self.unwritten);
        if self.can_redraw && !passing.is_empty() {
            // Folding is off meanwhile, so that a character of doubtful width cannot upset the count.
            out += "\x1b[?7l";
            let hidden = passing.len().saturating_sub(rows - 1);
            for line in passing.into_iter().skip(hidden).map(|line| line.cut(columns)) {
                self.passing.push(line.width());
                out += &(line.render(self.is_styled) + "\n");
            }
            out += "\x1b[?7h";
        }
        let _ = stdout().write_all(out.as_bytes()).and_then(|()| stdout().flush());
    }

    /// While a run is drawn, what is typed waits unseen for the next prompt.
    pub fn echo(&self, is_on: bool) {
        if let Some(mut modes) = self.usual.clone() {
            if !is_on {
                modes.local_modes.remove(LocalModes::ECHO);
            }
            let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &modes);
        }
    }

    /// What was typed before a question was shown is no answer to it.
    pub fn forget_typing(&self) {
        let _ = termios::tcflush(stdin(), QueueSelector::IFlush);
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // A signal may end the chat while the prompt has pasting bracketed.
        if self.can_redraw {
            self.unwritten += "\x1b[?2004l";
        }
        self.draw(Vec::new());
        self.echo(true);
    }
}
