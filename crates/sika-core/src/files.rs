//! What the journal knows of a thread's files. Their contents are kept apart, by hash.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::BlobId;

/// By virtual path.
pub type FileTree = BTreeMap<String, FileVersion>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileVersion {
    pub content: Content,
    pub size: u64,
    pub mode: u32,
    /// When the file was last changed, in nanoseconds. While that and its size hold, it is not read again.
    pub stamp: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Stored(BlobId),
    Link(String),
    /// Too large to keep, or unreadable. A rewind leaves such a file alone.
    Unkept,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<FileVersion>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<FileVersion>,
}

impl FileChange {
    /// What turns `old` into `new`, in the order of the paths.
    pub fn between(old: &FileTree, new: &FileTree) -> Vec<Self> {
        let mut paths: Vec<&String> = old.keys().chain(new.keys().filter(|path| !old.contains_key(*path))).collect();
        paths.retain(|path| old.get(*path) != new.get(*path));
        paths.sort();
        let change =
            |path: &String| Self { path: path.clone(), before: old.get(path).cloned(), after: new.get(path).cloned() };
        paths.into_iter().map(change).collect()
    }

    /// Whether the file reads the same as before, and was only touched.
    pub fn is_touch(&self) -> bool {
        self.before
            .as_ref()
            .zip(self.after.as_ref())
            .is_some_and(|(before, after)| before.content == after.content && before.content != Content::Unkept)
    }

    pub fn apply(&self, tree: &mut FileTree) {
        match &self.after {
            Some(version) => tree.insert(self.path.clone(), version.clone()),
            None => tree.remove(&self.path),
        };
    }
}
