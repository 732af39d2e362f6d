//! Text that is too long for the context goes to a file that the agent can read and search.

use sika_core::BlobId;
use sika_sandbox::{ThreadFiles, WORKSPACE};

/// Saves `text`, and returns a sentence that tells the agent where it is.
pub fn save(files: &ThreadFiles, text: &str) -> String {
    let path = format!("{WORKSPACE}/.tool-results/{}.txt", &BlobId::of(text.as_bytes()).as_str()[..12]);
    match files.write(&path, text) {
        Ok(()) => format!("All {} characters are in {path}; use read_file or grep on it.", text.chars().count()),
        Err(error) => format!("It could not be saved: {error}."),
    }
}
