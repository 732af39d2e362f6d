//! Custom skills, with their switches and the history of their edits.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use sika::skills::{Error, Folder, Source, Staged};

use super::Move;
use super::report::{Arrival, Report};
use super::source::folders_in;

pub fn bring(moving: &Move, report: &mut Report) -> Result<()> {
    for (user, folder) in moving.source.user_folders()? {
        let Some(user) = user else { continue };
        for (name, skill) in skills_in(&folder.join("skills/custom"))? {
            let brought = moving.as_user(&user).and_then(|harness| {
                let own = harness.skills().own_folder();
                for file in ["_skill_states.json", &format!("custom/.history/{name}.jsonl")] {
                    copy_if_new(&folder.join("skills").join(file), &own.path().with_file_name(file))?;
                }
                place(&skill, &own)
            });
            report.count("skill", &name, brought);
        }
    }
    // Those from before DeerFlow had users are in its checkout, above the home.
    let shared = Folder::new(moving.harness.skills().shared_folder().path().join("custom"));
    let mut checkouts = moving.source.home.ancestors().take(3).map(|folder| folder.join("skills"));
    if let Some(old) = checkouts.find(|skills| skills.join("public").is_dir()) {
        for (name, skill) in skills_in(&old.join("custom"))? {
            report.count("skill", &name, place(&skill, &shared));
        }
    }
    Ok(())
}

fn skills_in(folder: &Path) -> Result<impl Iterator<Item = (String, PathBuf)> + use<>> {
    Ok(folders_in(folder)?.into_iter().filter(|(name, _)| !name.starts_with('.')))
}

fn place(skill: &Path, folder: &Folder) -> Result<Arrival> {
    let staged = Staged::fetch(&Source::Path(skill.into()))?;
    let arrival = match folder.install(&staged, false, false) {
        Err(Error::Conflict(_)) => Arrival::AlreadyHere,
        installed => installed.map(|()| Arrival::Brought)?,
    };
    staged.problems.first().map_or(Ok(arrival), |problem| Err(Error::from(problem.clone()).into()))
}

fn copy_if_new(from: &Path, to: &Path) -> Result<()> {
    if from.exists() && !to.exists() {
        fs::create_dir_all(to.with_file_name(""))?;
        fs::copy(from, to)?;
    }
    Ok(())
}
