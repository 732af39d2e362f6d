//! Finding what the programs on `PATH` need in order to run.
//!
//! Toolchains live among private files: `~/.cargo` holds a token beside its `bin`. So a toolchain's
//! folder is never shown whole, only those parts of it that are known to hold programs.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::normalize;

const STANDARD_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const MAX_VISIBLE: usize = 400;
const MAX_LINK_HOPS: usize = 8;

/// A folder with one of these names makes its parent an installation.
const PROGRAM_FOLDERS: &[&str] = &["bin", "sbin", "shims", "condabin"];

/// The parts of an installation to show if it has the marker on the left.
const PARTS: &[(&str, &str)] = &[
    (".", "bin include lib lib64 libexec share"),
    ("pyvenv.cfg", "pyvenv.cfg"),
    // pyenv, rbenv, asdf and their like
    ("shims", "installs plugins pyenv.d rbenv.d shims version versions"),
    ("conda-meta", "aarch64-conda-linux-gnu envs etc/fonts fonts ssl x86_64-conda-linux-gnu"),
    // a JDK
    ("lib/modules", "conf jmods release"),
    // Go
    ("pkg/tool", "VERSION go.env pkg src"),
    // Homebrew
    ("Cellar", "Cellar opt"),
];

pub struct Toolchains {
    pub visible: BTreeSet<PathBuf>,
    pub environment: BTreeMap<String, String>,
    /// Folders of mixed content. Neither they nor those above them are a toolchain.
    mixed: Vec<PathBuf>,
}

impl Toolchains {
    /// Adds to `visible` what the folders of `search_path` need.
    pub fn on(search_path: &str, visible: BTreeSet<PathBuf>) -> Self {
        let home = env::home_dir().unwrap_or_else(|| "/root".into());
        let mut mixed =
            Vec::from(["/dev", "/etc", "/home", "/proc", "/run", "/sys", "/tmp", "/var"].map(PathBuf::from));
        mixed.push(home.canonicalize().as_ref().unwrap_or(&home).join(".local/share"));
        let mut found = Self { visible, environment: BTreeMap::new(), mixed };

        let (mut path, mut scanned) = (Vec::new(), BTreeSet::new());
        for folder in search_path.split(':').chain(STANDARD_PATH.split(':')).filter(|entry| entry.starts_with('/')) {
            let folder = normalize(folder);
            let Ok(real) = fs::canonicalize(&folder) else { continue };
            if path.contains(&folder) || found.is_mixed(&real) {
                continue;
            }
            found.add_program_folder(Path::new(&folder));
            if scanned.insert(real) {
                found.add_link_targets(Path::new(&folder));
            }
            path.push(folder);
        }
        if path.iter().any(|folder| Path::new(folder).join("rustup").exists()) {
            let rustup = env::var_os("RUSTUP_HOME").map_or_else(|| home.join(".rustup"), PathBuf::from);
            // Rustup refuses to start unless its working folders exist too.
            found.add_parts(&rustup, "downloads settings.toml tmp toolchains update-hashes");
            found.environment.insert("RUSTUP_HOME".into(), rustup.to_string_lossy().into_owned());
        }
        found.environment.insert("PATH".into(), path.join(":"));
        found
    }

    fn add_program_folder(&mut self, folder: &Path) {
        if self.shows(folder) {
            return;
        }
        self.add(folder);
        if let Some(installation) = folder.parent().filter(|parent| holds_programs(folder) && !self.is_mixed(parent)) {
            for (_, parts) in PARTS.iter().filter(|(marker, _)| installation.join(marker).exists()) {
                self.add_parts(installation, parts);
            }
        }
    }

    /// Many programs are links into another installation, as a venv's `python` is.
    fn add_link_targets(&mut self, folder: &Path) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        for link in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
            for target in std::iter::successors(follow(&link.path()), |hop| follow(hop)).take(MAX_LINK_HOPS) {
                if self.shows(&target) || !is_program(&target) {
                    continue;
                }
                match target.parent().filter(|parent| holds_programs(parent)) {
                    Some(parent) => self.add_program_folder(parent),
                    None => self.add(&target),
                }
            }
        }
    }

    fn add_parts(&mut self, installation: &Path, parts: &str) {
        parts.split(' ').for_each(|part| self.add(&installation.join(part)));
    }

    fn add(&mut self, path: &Path) {
        if self.visible.len() < MAX_VISIBLE && path.is_absolute() && path.exists() && !self.is_mixed(path) {
            self.visible.insert(path.to_owned());
        }
    }

    fn shows(&self, path: &Path) -> bool {
        path.ancestors().any(|outer| self.visible.contains(outer))
    }

    fn is_mixed(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|real| self.mixed.iter().any(|mixed| mixed.starts_with(&real)))
    }
}

fn holds_programs(folder: &Path) -> bool {
    PROGRAM_FOLDERS.iter().any(|name| folder.ends_with(name))
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

/// One hop only, since each path on the way has to exist in the sandbox.
fn follow(link: &Path) -> Option<PathBuf> {
    Some(normalize(link.parent()?.join(link.read_link().ok()?).to_str()?).into())
}
