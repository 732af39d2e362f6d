//! The server's own key, which acts as the owner.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use sika_harness::Accounts;
use subtle::ConstantTimeEq;

#[derive(Clone)]
pub struct ApiKey(Arc<str>);

impl ApiKey {
    /// `None` for a blank key, which would let in a request that sends none.
    pub fn new(key: &str) -> Option<Self> {
        Some(key.trim()).filter(|key| !key.is_empty()).map(|key| Self(key.into()))
    }

    /// The key in `file`, which is made on first use and readable by its owner alone.
    pub fn stored_in(file: &Path) -> io::Result<Self> {
        if !file.exists() {
            let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(Path::new(".")))?;
            writeln!(draft, "{}", Accounts::secret())?;
            draft.as_file().sync_all()?;
            // If another server got there first, its key is the one.
            let _ = draft.persist_noclobber(file);
        }
        Self::new(&std::fs::read_to_string(file)?)
            .ok_or_else(|| io::Error::other("it is empty; delete it to get a new key"))
    }

    pub(super) fn opens(&self, offered: &str) -> bool {
        self.0.as_bytes().ct_eq(offered.trim().as_bytes()).into()
    }
}
