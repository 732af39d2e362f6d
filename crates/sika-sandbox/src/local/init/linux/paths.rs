//! Confining a process to the plan's folders where they lie, with Landlock.

use std::path::{Path, PathBuf};
use std::{fs, io};

use landlock::{
    ABI, Access, AccessFs, LandlockStatus, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus,
    Scope, path_beneath_rules,
};

use super::{Plan, filter};

/// The newest that is used. An older kernel enforces as much of it as it knows.
const WANTED: ABI = ABI::V6;
const SIGNALS: &str = ", signals to the user's other processes not barred (needs Linux 6.12)";
const DEVICES: [&str; 5] = ["/dev/full", "/dev/null", "/dev/random", "/dev/urandom", "/dev/zero"];

/// Returns what this kernel cannot prevent, as words to add to a description.
pub fn restrict(plan: &Plan) -> io::Result<&'static str> {
    let masks: Vec<PathBuf> = plan.masks.iter().filter_map(|mask| mask.canonicalize().ok()).collect();
    // Landlock itself keeps the memory and environment of other processes closed.
    let (mut readable, mut writable) = (vec![PathBuf::from("/proc")], Vec::from(DEVICES.map(PathBuf::from)));
    for bind in &plan.binds {
        add_around(&bind.source, &masks, if bind.read_only { &mut readable } else { &mut writable });
    }
    let enforce = || -> Result<_, RulesetError> {
        let ruleset = Ruleset::default().handle_access(AccessFs::from_all(WANTED))?.scope(Scope::from_all(WANTED))?;
        let ruleset = ruleset.create()?.add_rules(path_beneath_rules(readable, AccessFs::from_read(WANTED)))?;
        ruleset.add_rules(path_beneath_rules(writable, AccessFs::from_all(WANTED)))?.restrict_self()
    };
    let status = enforce().map_err(io::Error::other)?;
    match status.landlock {
        _ if status.ruleset == RulesetStatus::NotEnforced => Err(io::ErrorKind::Unsupported.into()),
        LandlockStatus::Available { effective_abi, .. } if effective_abi >= ABI::V6 => Ok(""),
        LandlockStatus::Available { effective_abi, .. } if effective_abi >= ABI::V3 => Ok(SIGNALS),
        // Before Linux 6.2, Landlock lets any file be cut short by its name.
        _ => filter::refuse_truncation_by_name().map(|()| SIGNALS),
    }
}

/// A rule cannot leave a part out, so a folder that holds a masked path is added entry by entry.
fn add_around(path: &Path, masks: &[PathBuf], paths: &mut Vec<PathBuf>) {
    if !masks.iter().any(|mask| mask.starts_with(path)) {
        paths.push(path.into());
    } else if !masks.iter().any(|mask| mask == path) {
        let entries = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
        // A rule on a link would open what it points to.
        entries.filter(|entry| !entry.is_symlink()).for_each(|entry| add_around(&entry, masks, paths));
    }
}
