//! `sika export`: turns a Markdown file into a document, slides or a podcast.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use sika::config::Sources;
use sika::{Config, Exporter};

use super::{Places, print, printable};

#[derive(Args)]
pub struct Export {
    /// A Markdown file. Its pictures must be in its folder, or beneath it
    file: String,
    /// The file to write: .pdf, .docx, .html, .tex, .pptx, or .wav for a podcast
    #[arg(short, long, value_name = "FILE")]
    output: String,
    #[command(flatten)]
    places: Places,
}

impl Export {
    pub async fn run(self) -> Result<ExitCode> {
        let config = Config::discover(Sources { without_models: true, ..self.places.sources() })?;
        let written = Exporter::new(&config).on_disk(&self.file, &self.output).await;
        let written = written.with_context(|| format!("cannot export {}", self.file))?;
        written.warnings.iter().for_each(|warning| eprintln!("warning: {}", printable(warning)));
        written.paths.iter().for_each(|path| print(path));
        Ok(ExitCode::SUCCESS)
    }
}
