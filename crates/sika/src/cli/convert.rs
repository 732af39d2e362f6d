//! `sika convert`: prints a document as the Markdown that the agent reads.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use sika_documents::{Limits, Source, convert};

use super::printable;

#[derive(Args)]
pub struct Convert {
    /// A PDF, Word, PowerPoint, Excel, OpenDocument, RTF, EPUB, HTML, CSV or text file
    file: PathBuf,
}

impl Convert {
    pub async fn run(self) -> Result<ExitCode> {
        let name = self.file.to_string_lossy();
        let context = || format!("cannot convert {name}");
        let source = File::open(&self.file).and_then(|file| Source::read(&name, &file)).with_context(context)?;
        let document = convert(&source, Limits::default()).await.with_context(context)?;
        document.warning.iter().for_each(|warning| eprintln!("warning: {warning}"));
        let markdown = if io::stdout().is_terminal() { printable(&document.markdown) } else { document.markdown };
        match io::stdout().write_all(markdown.as_bytes()) {
            // A reader such as `head` may stop early.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(ExitCode::SUCCESS),
        }
    }
}
