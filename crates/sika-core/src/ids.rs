//! Identifiers. A thread id also names a folder, so it is checked on the way in.

use std::fmt::{self, Write};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

/// A new unique id. Ids sort by the time they were made.
pub fn new_id() -> String {
    Uuid::now_v7().to_string()
}

macro_rules! text_id {
    ($name:ident) => {
        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
pub struct ThreadId(String);
text_id!(ThreadId);

#[derive(Debug, thiserror::Error)]
#[error("a thread id is 1 to 64 letters, digits, `_` or `-`")]
pub struct InvalidThreadId;

impl ThreadId {
    pub fn random() -> Self {
        Self(new_id())
    }
}

impl TryFrom<String> for ThreadId {
    type Error = InvalidThreadId;

    fn try_from(id: String) -> Result<Self, InvalidThreadId> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
        if (1..=64).contains(&id.len()) && id.bytes().all(allowed) { Ok(Self(id)) } else { Err(InvalidThreadId) }
    }
}

impl FromStr for ThreadId {
    type Err = InvalidThreadId;

    fn from_str(id: &str) -> Result<Self, InvalidThreadId> {
        id.to_owned().try_into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
pub struct RunId(String);
text_id!(RunId);

impl RunId {
    pub fn random() -> Self {
        Self(new_id())
    }
}

impl From<String> for RunId {
    fn from(id: String) -> Self {
        Self(id)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct UserId(String);
text_id!(UserId);

impl UserId {
    /// The account that every data folder has. The command line and the server's own key act as it.
    pub fn owner() -> Self {
        Self("default".into())
    }

    pub fn random() -> Self {
        Self(new_id())
    }
}

/// The SHA-256 of a large value that is stored once, apart from the entries that name it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlobId(String);
text_id!(BlobId);

impl BlobId {
    pub fn of(content: &[u8]) -> Self {
        Self::from_digest(&Sha256::digest(content))
    }

    /// For content that was hashed piece by piece.
    pub fn from_digest(sha256: &[u8]) -> Self {
        Self(sha256.iter().fold(String::with_capacity(64), |mut hex, byte| {
            let _ = write!(hex, "{byte:02x}");
            hex
        }))
    }
}
