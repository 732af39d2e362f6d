//! Folders, archives and git repositories as sources.

use std::fs;
use std::io::Cursor;
use std::process::Command;

use sika_skills::{Error, MAX_BYTES, MAX_FILES, Source, Staged};
use zip::write::SimpleFileOptions;

use crate::fixture::{Fixture, assert_has, plain, put, zip};

fn refusal(staged: Result<Staged, Error>) -> String {
    staged.err().expect("it is refused").to_string()
}

fn fetch(source: &str) -> Result<Staged, Error> {
    Staged::fetch(&source.parse()?)
}

#[test]
fn archives_install_as_macos_and_windows_make_them() {
    let home = Fixture::new();
    let mut archive = zip(|archive| {
        put(archive, "report/SKILL.md", plain("Weekly Report"));
        put(archive, "report\\scripts\\run.py", "");
        put(archive, "report/GBK!.md", "");
        put(archive, "report/.DS_Store", "");
        put(archive, "__MACOSX/report/._SKILL.md", "\0");
        archive.add_symlink("report/README.md", "SKILL.md", SimpleFileOptions::default()).unwrap();
    })
    .into_inner();
    while let Some(at) = archive.windows(4).position(|bytes| bytes == b"GBK!") {
        archive[at..at + 4].copy_from_slice(&encoding_rs::GBK.encode("模板").0);
    }
    let staged = Staged::unpack(Cursor::new(archive)).unwrap();
    home.places.own.install(&staged, false, false).unwrap();
    let skill = home.skill("weekly-report");
    assert_eq!(skill.place, "custom/weekly-report");
    assert_eq!(skill.files().unwrap(), ["README.md", "SKILL.md", "scripts/run.py", "模板.md"]);
    assert!(matches!(home.places.own.install(&staged, false, false), Err(Error::Conflict(_))));
}

#[test]
fn an_archive_that_leaves_its_folder_or_its_limits_is_refused() {
    let home = Fixture::new();
    let outside = home.path("outside").display().to_string();
    let refused = |fill: &dyn Fn(&mut _)| {
        refusal(Staged::unpack(zip(|archive| {
            put(archive, "SKILL.md", plain("a"));
            fill(archive);
        })))
    };
    for name in ["../a", "b/../../a", "..\\a", "C:\\a", &outside] {
        assert_has(refused(&|archive| put(archive, name, "")), "leads out");
    }
    for links in
        [&[("b", &*outside)][..], &[("b", "../a")], &[("here", "."), ("up", "here/..")], &[("b", "."), ("b/c", "..")]]
    {
        let link = |archive: &mut zip::ZipWriter<_>| {
            links
                .iter()
                .for_each(|(name, target)| archive.add_symlink(*name, *target, SimpleFileOptions::default()).unwrap())
        };
        assert_has(refused(&link), "leads out");
    }
    assert_has(
        refused(&|archive| (0..MAX_FILES).for_each(|number| put(archive, &number.to_string(), ""))),
        "limit is 4096",
    );
    assert_has(refused(&|archive| put(archive, "tool", b"\x7fELF....")), "native program");
    assert_has(refusal(Staged::unpack(Cursor::new("text"))), "not a ZIP");
    assert!(!home.path("outside").exists());

    let mut large = zip(|archive| put(archive, "SKILL.md", plain("a"))).into_inner();
    let declared_size = large.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap() + 24;
    large[declared_size..][..4].copy_from_slice(&(MAX_BYTES as u32 + 1).to_le_bytes());
    assert_has(refusal(Staged::unpack(Cursor::new(large))), "more than 512 MiB");
}

#[test]
fn git_gives_one_folder_at_one_commit() {
    let home = Fixture::new();
    let git = |arguments: &str| {
        let mut command = Command::new("git");
        command.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(arguments.split(' '));
        let output = command.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(home.path("repo")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    let commit = || ["add -A", "commit -qm change", "rev-parse HEAD"].map(git)[2].clone();
    home.add("repo/.claude/skills/a");
    home.add("repo/skills/b");
    git("init -q");
    let first = commit();
    git("tag -am one v1");
    home.write("repo/skills/b/new.md", "");
    let (second, url) = (commit(), format!("file://{}", home.path("repo").display()));

    assert_eq!(fetch(&url).unwrap().candidates.len(), 2);
    for (reference, commit, files) in [("", &second, 2), ("v1", &first, 1), (&first, &first, 1)] {
        let staged = fetch(&format!("{url}#{reference}:skills/b")).unwrap();
        home.places.own.install(&staged, true, false).unwrap();
        let skill = home.skill("b");
        assert_eq!((skill.receipt().unwrap().commit.as_ref(), skill.files().unwrap().len()), (Some(commit), files));
        assert!(staged.candidates[0].is_same_as(&skill) && home.catalog().find("a").is_none());
    }
    assert_has(refusal(fetch(&format!("{url}#:skills/c"))), "no folder `skills/c`");
    assert_has(refusal(fetch(&format!("{url}#no-branch"))), "no-branch");
}

#[test]
fn a_source_is_read_as_people_paste_it() {
    for (text, shown) in [
        ("https://git.test/o/r/tree/main/skills/pdf/", "https://git.test/o/r#main:skills/pdf"),
        ("https://git.test/o/r/-/blob/v1/pdf/SKILL.md?plain=1", "https://git.test/o/r#v1:pdf"),
        ("git@git.test:o/r.git#feature/x:a", "git@git.test:o/r.git#feature/x:a"),
        ("https://me:token@git.test/r.git", "https://git.test/r.git"),
    ] {
        assert_eq!(text.parse::<Source>().unwrap().to_string(), shown);
    }
    assert_has("no/such/folder".parse::<Source>().unwrap_err(), "is not a folder");
}

#[test]
fn edits_can_be_undone_and_a_replaced_copy_is_kept() {
    let (home, edited) = (Fixture::new(), plain("a") + "More.");
    let own = &home.places.own;
    home.add("user/custom/a");
    assert_has(own.write("a", &plain("b"), "human_edit").unwrap_err(), "must stay `a`");
    own.write("a", &edited, "human_edit").unwrap();
    own.roll_back("a", -1).unwrap();
    assert_eq!(home.skill("a").text().unwrap(), plain("a"));
    assert_has(own.roll_back("a", -3).unwrap_err(), "no change -3");

    home.write("user/custom/a/notes.md", "mine");
    home.add("new/a");
    own.install(&Staged::fetch(&Source::Path(home.path("new"))).unwrap(), true, false).unwrap();
    assert_eq!(fs::read_to_string(home.path("user/custom/.history/a.replaced/notes.md")).unwrap(), "mine");
    own.remove("a").unwrap();
    own.roll_back("a", 1).unwrap();
    assert_eq!(home.skill("a").text().unwrap(), edited);
}

#[test]
fn removing_a_linked_skill_leaves_its_files() {
    let home = Fixture::new();
    ["user/custom/other", "work/a", "collection/b"].into_iter().for_each(|folder| home.add(folder));
    for (target, link) in [("work/a", "user/custom/a"), ("collection", "user/custom/all")] {
        std::os::unix::fs::symlink(home.path(target), home.path(link)).unwrap();
    }
    home.places.own.remove("a").unwrap();
    assert_has(home.places.own.remove("b").unwrap_err(), "kept elsewhere");
    assert!(home.catalog().find("a").is_none() && home.path("work/a/SKILL.md").exists());
}
