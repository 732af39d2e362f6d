//! Where a skill is installed from, as a person writes it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, SKILL_MD};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// A folder or an archive.
    Path(PathBuf),
    /// An empty `reference` is the default branch, and an empty `path` the whole repository.
    Git { url: String, reference: String, path: String },
}

/// A path, `URL#reference:path`, or the address of a folder's page on GitHub or GitLab.
impl FromStr for Source {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        if let Ok(path) = Path::new(text).canonicalize() {
            return Ok(Self::Path(if path.ends_with(SKILL_MD) { path.with_file_name("") } else { path }));
        }
        let (address, fragment) = text.split_once('#').unwrap_or((text, ""));
        let page = ["/-/tree/", "/-/blob/", "/tree/", "/blob/"].iter().find_map(|mark| address.split_once(mark));
        let (url, (reference, path)) = match page.filter(|_| address.starts_with("http")) {
            Some((url, rest)) => (url, rest.split('?').next().unwrap_or(rest).split_once('/').unwrap_or((rest, ""))),
            None => (address, fragment.split_once(':').unwrap_or((fragment, ""))),
        };
        let is_remote = url.contains("://") || url.split_once('@').is_some_and(|(_, host)| host.contains(':'));
        let url = match Path::new(url).canonicalize() {
            _ if is_remote && !url.starts_with('-') => url.into(),
            Ok(repository) => repository.to_string_lossy().into(),
            Err(_) => return Err(Error::Invalid(format!("`{text:.200}` is not a folder, a .skill file or a git URL"))),
        };
        let path = path.trim_end_matches(SKILL_MD).trim_matches('/').into();
        Ok(Self::Git { url, reference: reference.into(), path })
    }
}

/// Without the password or token that a URL may hold.
impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(out),
            Self::Git { url, reference, path } => {
                match url.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1))) {
                    Some((scheme, rest)) if scheme.starts_with("http") => write!(out, "{scheme}://{rest}")?,
                    _ => out.write_str(url)?,
                }
                out.write_str(format!("#{reference}:{path}").trim_end_matches(['#', ':']))
            }
        }
    }
}
