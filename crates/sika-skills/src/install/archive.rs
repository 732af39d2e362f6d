//! Unpacks a ZIP archive within limits, and never outside its folder.

use std::fs::{self, OpenOptions};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use zip::ZipArchive;

use crate::files::is_litter;
use crate::{Error, MAX_BYTES, MAX_FILES};

const MAX_PATH_BYTES: usize = 1024;

pub fn unpack(archive: impl Read + Seek, folder: &Path) -> Result<(), Error> {
    let broken = |error| Error::Invalid(format!("it is not a ZIP archive that can be read: {error}"));
    let too_large = || Error::Invalid(format!("it unpacks to more than {} MiB", MAX_BYTES >> 20));
    let mut archive = ZipArchive::new(archive).map_err(broken)?;
    if archive.len() > MAX_FILES {
        return Err(Error::Invalid(format!("it has {} entries, and the limit is {MAX_FILES}", archive.len())));
    } else if archive.decompressed_size().is_some_and(|size| size > MAX_BYTES.into()) {
        return Err(too_large());
    }
    let (mut room, mut links) = (MAX_BYTES, Vec::new());
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(broken)?;
        let name = name_of(entry.name_raw());
        let failed = |error: io::Error| Error::Invalid(format!("{name:.200} cannot be unpacked: {error}"));
        check(&name)?;
        if name.ends_with('/') || name.split('/').any(is_litter) {
            continue;
        }
        let path = place(folder, &name)?;
        if entry.is_symlink() {
            let target = io::read_to_string(entry.take(MAX_PATH_BYTES as u64)).map_err(failed)?;
            if !stays_inside(&Path::new(&name).with_file_name("").join(&target)) {
                return Err(Error::Invalid(format!("{name:.200} is a link that leads out of the archive")));
            }
            links.push((target, path));
            continue;
        }
        let mode = if entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0) { 0o755 } else { 0o644 };
        let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path).map_err(failed)?;
        // The sizes that it declares may be false.
        let written = io::copy(&mut (&mut entry).take(room + 1), &mut file).map_err(failed)?;
        room = room.checked_sub(written).ok_or_else(too_large)?;
    }
    // Last, when every folder is a real one, so that nothing is written through a link.
    let astray = || Error::Invalid("it has a link that leads out of the archive, or has a folder's name".into());
    links.iter().try_for_each(|(target, path)| symlink(target, path)).map_err(|_| astray())?;
    // One link may lead out by way of another.
    for real in links.iter().filter_map(|(_, path)| path.canonicalize().ok()) {
        real.strip_prefix(folder.canonicalize()?).map_err(|_| astray())?;
    }
    Ok(())
}

/// Where the file `name` goes. Its folders are made.
pub fn place(folder: &Path, name: &str) -> Result<PathBuf, Error> {
    check(name)?;
    let path = folder.join(name);
    fs::create_dir_all(path.with_file_name(""))
        .map_err(|error| Error::Invalid(format!("{name:.200} cannot be unpacked: {error}")))?;
    Ok(path)
}

fn check(name: &str) -> Result<(), Error> {
    let is_plain = Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if !is_plain || name.get(1..3) == Some(":/") {
        return Err(Error::Invalid(format!("{name:.200} leads out of the skill's folder")));
    } else if name.is_empty() || name.len() > MAX_PATH_BYTES {
        return Err(Error::Invalid(format!("a path in a skill has 1 to {MAX_PATH_BYTES} bytes")));
    }
    Ok(())
}

fn stays_inside(path: &Path) -> bool {
    let step = |depth: usize, part| match part {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    };
    path.components().try_fold(0, step).is_some()
}

/// macOS writes UTF-8 names without saying so. Windows writes backslashes, and in China GBK.
fn name_of(raw: &[u8]) -> String {
    str::from_utf8(raw).map_or_else(|_| encoding_rs::GBK.decode(raw).0, Into::into).replace('\\', "/")
}
