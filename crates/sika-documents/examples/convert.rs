//! Prints a file as Markdown: `cargo run -p sika-documents --example convert -- FILE`.

use std::fs::File;
use std::io::Write;

use sika_documents::{Limits, Source, convert};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("name a file")?;
    let source = Source::read(&path, &File::open(&path)?)?;
    let document = convert(&source, Limits::default()).await.map_err(|error| error.to_string())?;
    Ok(std::io::stdout().write_all(document.markdown.as_bytes())?)
}
