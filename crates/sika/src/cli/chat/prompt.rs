//! Reading what the person types, with editing, history and completion.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Cmd, CompletionType, Config, Context, Editor, KeyCode, KeyEvent, Modifiers};

use super::commands::COMMANDS;
use super::line::{ACCENT, Line};

const MAX_HISTORY: usize = 1000;

pub enum Typed {
    Line(String),
    Interrupt,
    End,
}

pub struct Prompt {
    /// Away while a line is read.
    editor: Option<Editor<Completions, FileHistory>>,
    history: PathBuf,
    is_styled: bool,
}

impl Prompt {
    pub fn new(data_dir: &Path, is_styled: bool) -> Result<Self> {
        let config = Config::builder().max_history_size(MAX_HISTORY)?.history_ignore_space(true);
        let mut editor = Editor::with_config(config.completion_type(CompletionType::List).build())?;
        editor.set_helper(Some(Completions(FilenameCompleter::new())));
        for key in [KeyEvent(KeyCode::Enter, Modifiers::ALT), KeyEvent::ctrl('J')] {
            editor.bind_sequence(key, Cmd::Newline);
        }
        let history = data_dir.join("chat-history");
        // At first there is none.
        let _ = editor.load_history(&history);
        Ok(Self { editor: Some(editor), history, is_styled })
    }

    pub async fn read(&mut self, label: &str) -> Result<Typed> {
        let mut editor = self.editor.take().ok_or_else(|| anyhow!("the terminal is still being read"))?;
        let prompt = (label.to_owned(), Line::of(ACCENT.bold(), label).render(self.is_styled));
        let (read, editor) = tokio::task::spawn_blocking(move || (editor.readline(&prompt), editor)).await?;
        self.editor = Some(editor);
        match read {
            Ok(line) => Ok(Typed::Line(line)),
            Err(ReadlineError::Interrupted) => Ok(Typed::Interrupt),
            Err(ReadlineError::Eof) => Ok(Typed::End),
            Err(error) => Err(anyhow!("cannot read the terminal, which must be set to UTF-8: {error}")),
        }
    }

    pub fn remember(&mut self, line: &str) {
        if let Some(editor) = &mut self.editor {
            // A chat goes on without its history.
            let _ = editor.add_history_entry(line).and_then(|_| editor.append_history(&self.history));
        }
    }
}

struct Completions(FilenameCompleter);

impl Completer for Completions {
    type Candidate = Pair;

    fn complete(&self, line: &str, at: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        if line.starts_with("/attach ") {
            return self.0.complete_path(line, at);
        }
        let names = COMMANDS.iter().filter_map(|(usage, _)| usage.split(' ').next());
        let pair = |name: &str| Pair { display: name.into(), replacement: format!("{name} ") };
        Ok((0, names.filter(|name| at > 0 && name.starts_with(&line[..at])).map(pair).collect()))
    }
}

impl rustyline::hint::Hinter for Completions {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Completions {}
impl rustyline::validate::Validator for Completions {}
impl rustyline::Helper for Completions {}
