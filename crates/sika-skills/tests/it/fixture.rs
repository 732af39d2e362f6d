//! A user's folders, and short ways to fill them.

use std::fs;
use std::io::{Cursor, Write};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use sika_skills::{Catalog, Folder, Library, Places, Skill, compose};
use tempfile::TempDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

pub struct Fixture {
    pub library: Library,
    pub places: Places,
    folder: TempDir,
}

impl Fixture {
    pub fn new() -> Self {
        let folder = TempDir::new().expect("a temporary folder can be made");
        let [shared, integrations, own] =
            ["shared", "integrations", "user/custom"].map(|name| folder.path().join(name));
        Self { library: Library::default(), places: Places { shared, integrations, own: Folder::new(own) }, folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).with_file_name("")).expect("the folder is writable");
        fs::write(self.path(name), content).expect("the folder is writable");
    }

    /// A skill that has its folder's name.
    pub fn add(&self, folder: &str) {
        self.write(&format!("{folder}/SKILL.md"), plain(folder.rsplit('/').next().unwrap_or(folder)));
    }

    pub fn catalog(&self) -> Catalog {
        self.library.catalog(&self.places, &Ok(Value::Null))
    }

    pub fn skill(&self, name: &str) -> Arc<Skill> {
        let catalog = self.catalog();
        catalog.find(name).unwrap_or_else(|| panic!("no {name}: {:?}", catalog.problems)).skill.clone()
    }

    pub fn problems(&self) -> String {
        self.catalog().problems.iter().map(|problem| format!("{problem}\n")).collect()
    }
}

pub fn plain(name: &str) -> String {
    compose(name, "Does a job.", "Do it well.")
}

pub fn zip(fill: impl FnOnce(&mut ZipWriter<Cursor<Vec<u8>>>)) -> Cursor<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::default());
    fill(&mut archive);
    archive.finish().expect("it is in memory")
}

pub fn put(archive: &mut ZipWriter<Cursor<Vec<u8>>>, name: &str, content: impl AsRef<[u8]>) {
    archive.start_file(name, SimpleFileOptions::default()).expect("it is in memory");
    archive.write_all(content.as_ref()).expect("it is in memory");
}

#[track_caller]
pub fn assert_has(whole: impl ToString, part: &str) {
    assert!(whole.to_string().contains(part), "{part:?} is not in: {}", whole.to_string());
}
