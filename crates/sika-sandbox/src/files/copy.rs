//! Taking over a thread's files from a folder of the host.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::ThreadFiles;
use crate::FileError;

impl ThreadFiles {
    /// Replaces all that the thread owns by a copy of `folder`, which becomes `/mnt/user-data`. The
    /// thread must have no sandbox. Links stay links; pipes, sockets and devices hold nothing to copy.
    pub fn copy_from(&self, folder: &Path) -> Result<(), FileError> {
        self.remove_all()?;
        self.create_folders()?;
        let failed = |path: &Path, source| FileError::Io { path: path.display().to_string(), source };
        let mut pending = vec![(folder.to_owned(), self.user_data())];
        while let Some((from, to)) = pending.pop() {
            for entry in fs::read_dir(&from).map_err(|error| failed(&from, error))? {
                let name = entry.map_err(|error| failed(&from, error))?.file_name();
                let source = from.join(&name);
                pending.extend(copy(&source, to.join(name)).map_err(|error| failed(&source, error))?);
            }
        }
        Ok(())
    }
}

/// Returns both paths if they are folders, whose content is still to be copied.
fn copy(from: &Path, to: PathBuf) -> io::Result<Option<(PathBuf, PathBuf)>> {
    let found = from.symlink_metadata()?;
    if found.is_dir() {
        fs::create_dir_all(&to)?;
        return Ok(Some((from.to_owned(), to)));
    } else if found.is_symlink() {
        symlink(from.read_link()?, to)?;
    } else if found.is_file() {
        let mut file = File::create_new(to)?;
        io::copy(&mut File::open(from)?, &mut file)?;
        file.set_permissions(fs::Permissions::from_mode(found.permissions().mode() & 0o755 | 0o600))?;
        file.set_modified(found.modified()?)?;
    }
    Ok(None)
}
