//! The folder that an agent sees as its skills: copies of just those that it may use. It changes in
//! place, so that a warm sandbox need not start again, and it can be deleted at any time.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::PathBuf;

use crate::files::{self, Listing};
use crate::{Problem, Skill};

pub struct View(pub PathBuf);

/// For each skill's place, a hash of what was copied there.
type Copied = BTreeMap<String, u64>;

impl View {
    /// The folder to mount.
    pub fn files(&self) -> PathBuf {
        self.0.join("files")
    }

    /// Makes it hold these skills and no others. Returns those that it could not take.
    pub fn sync<'a>(&self, skills: impl IntoIterator<Item = &'a Skill>) -> io::Result<Vec<Problem>> {
        let (mut listings, mut problems) = (BTreeMap::new(), Vec::new());
        for skill in skills {
            match skill.home.list() {
                Ok(listing) => drop(listings.insert(&skill.place, listing)),
                Err(message) => problems.push(Problem::new(&skill.place, message)),
            }
        }
        let mut wanted: Copied = listings.iter().map(|(place, listing)| ((*place).clone(), hash(listing))).collect();
        if self.copied().as_ref() == Some(&wanted) {
            return Ok(problems);
        }
        let _alone = files::lock(&self.0)?;
        let copied = self.clear_all_but(&wanted)?;
        for (place, listing) in listings {
            if copied.get(place) != wanted.get(place)
                && let Err(error) = self.copy(place, &listing)
            {
                wanted.remove(place);
                problems.push(Problem::new(place, format!("its files cannot be copied: {error}")));
            }
        }
        files::replace(&self.record(), serde_json::to_vec(&wanted)?)?;
        Ok(problems)
    }

    fn record(&self) -> PathBuf {
        self.0.join("copied.json")
    }

    fn copied(&self) -> Option<Copied> {
        serde_json::from_slice(&fs::read(self.record()).ok()?).ok().filter(|_| self.files().is_dir())
    }

    /// The record is gone while the folder changes, so after a crash nothing in it is trusted.
    fn clear_all_but(&self, wanted: &Copied) -> io::Result<Copied> {
        let Some(copied) = self.copied() else {
            fs::create_dir_all(self.files())?;
            fs::read_dir(self.files())?.try_for_each(|category| files::remove(&category?.path()))?;
            return Ok(Copied::new());
        };
        fs::remove_file(self.record())?;
        let mut gone = copied.keys().filter(|place| !wanted.contains_key(*place));
        gone.try_for_each(|place| files::remove(&self.files().join(place)))?;
        Ok(copied)
    }

    fn copy(&self, place: &str, listing: &Listing) -> io::Result<()> {
        let (target, draft) = (self.files().join(place), self.0.join("draft"));
        let made = files::remove(&draft).and_then(|()| listing.copy_to(&draft, true));
        files::remove(&target).and(made)?;
        fs::create_dir_all(target.with_file_name(""))?;
        fs::rename(draft, target)
    }
}

fn hash(listing: &Listing) -> u64 {
    let mut hasher = DefaultHasher::new();
    listing.files.hash(&mut hasher);
    hasher.finish()
}
