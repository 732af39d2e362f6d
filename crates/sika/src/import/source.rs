//! A DeerFlow home, for reading. Its databases are read from copies, because SQLite writes beside
//! a database in WAL mode even when it opens it read-only.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use rusqlite::{Connection, Row};

/// The second is where DeerFlow's older `checkpointer` setting keeps conversations.
const DATABASES: [&str; 2] = ["data/deerflow.db", "checkpoints.db"];

pub struct Source {
    pub home: PathBuf,
    databases: Vec<Connection>,
}

pub fn find_home(given: &Path) -> Result<PathBuf> {
    let given = given.canonicalize().with_context(|| format!("cannot open {}", given.display()))?;
    let is_home =
        |home: &PathBuf| DATABASES.iter().chain(&["users", "threads", "agents"]).any(|name| home.join(name).exists());
    let home = ["backend/.deer-flow", ".deer-flow", ""].map(|folder| given.join(folder)).into_iter().find(is_home);
    let advice = "give the `.deer-flow` folder, usually in `backend`, or what DEER_FLOW_HOME names";
    Ok(home.with_context(|| format!("{} is not a DeerFlow home; {advice}", given.display()))?.canonicalize()?)
}

impl Source {
    pub fn open(home: PathBuf, mut files: Vec<PathBuf>, scratch: &Path) -> Result<Self> {
        if files.is_empty() {
            files.extend(DATABASES.iter().map(|name| home.join(name)).filter(|file| file.exists()));
        }
        let open = |(number, file): (usize, &PathBuf)| {
            open_copy(file, &scratch.join(format!("{number}.db")))
                .with_context(|| format!("cannot read {}", file.display()))
        };
        Ok(Self { home, databases: files.iter().enumerate().map(open).collect::<Result<_>>()? })
    }

    /// The databases that have this table. Older versions lack some.
    pub fn with_table(&self, table: &str) -> impl Iterator<Item = &Connection> {
        self.databases.iter().filter(move |database| database.table_exists(None, table).unwrap_or(false))
    }

    pub fn rows<T>(&self, table: &str, columns: &str, read: impl Fn(&Row) -> rusqlite::Result<T>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for database in self.with_table(table) {
            let rows = database.prepare(&format!("SELECT {columns} FROM {table}"));
            let rows = rows.and_then(|mut rows| rows.query_map([], &read)?.collect::<Result<Vec<_>, _>>());
            all.extend(rows.with_context(|| format!("cannot read DeerFlow's table `{table}`"))?);
        }
        Ok(all)
    }

    /// The folders that hold users' things, by user. The home is one too, with no user: it has what
    /// DeerFlow kept before it had accounts.
    pub fn user_folders(&self) -> Result<Vec<(Option<String>, PathBuf)>> {
        let users = folders_in(&self.home.join("users"))?.into_iter().map(|(user, folder)| (Some(user), folder));
        Ok(users.chain([(None, self.home.clone())]).collect())
    }
}

/// By name; none if `parent` does not exist.
pub fn folders_in(parent: &Path) -> Result<Vec<(String, PathBuf)>> {
    let entries = match fs::read_dir(parent).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        entries => entries.with_context(|| format!("cannot read {}", parent.display()))?,
    };
    let named = entries.iter().map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()));
    let mut folders: Vec<_> = named.filter(|(_, path)| path.is_dir()).collect();
    folders.sort();
    Ok(folders)
}

/// DeerFlow's times are in UTC, whether they say so or not.
pub fn time(text: &str) -> Option<Timestamp> {
    text.parse().ok().or_else(|| Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok())
}

fn open_copy(file: &Path, copy: &Path) -> Result<Connection> {
    let file = file.canonicalize()?;
    let log_of = |database: &Path| PathBuf::from([database.as_os_str(), "-wal".as_ref()].join("".as_ref()));
    let log = log_of(&file);
    let stamps = || [&file, &log].map(|path| path.metadata().ok().map(|found| (found.len(), found.modified().ok())));
    let before = stamps();
    io::copy(&mut File::open(&file)?, &mut File::create(copy)?)?;
    if log.exists() {
        io::copy(&mut File::open(&log)?, &mut File::create(log_of(copy))?)?;
    }
    ensure!(stamps() == before, "it changed while it was read; stop DeerFlow and import again");
    let database = Connection::open(copy)?;
    database.query_row("SELECT COUNT(*) FROM sqlite_master", [], |_| Ok(()))?;
    Ok(database)
}
