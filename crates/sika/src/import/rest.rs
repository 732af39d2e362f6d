//! What DeerFlow keeps and the import does not bring.

use anyhow::Result;

use super::report::Report;
use super::source::Source;

const TABLES: [(&str, &str); 5] = [
    ("feedback", "ratings of answers"),
    ("scheduled_tasks", "scheduled tasks"),
    ("channel_connections", "chat channel connections"),
    ("mcp_tasks", "background MCP tasks"),
    ("store", "items of the LangGraph store"),
];

/// In the home, or in a user's folder.
const PATHS: [(&str, &str); 3] =
    [("integrations", "integrations"), ("channels", "chat channel settings"), ("USER.md", "the user profile")];

pub fn list(source: &Source, report: &mut Report) -> Result<()> {
    if source.with_table("checkpoints").next().is_none() {
        report.note(
            "no SQLite file with conversations was found; name it with --database (PostgreSQL is not read)".into(),
        );
    }
    for (table, what) in TABLES {
        if let count @ 1.. = source.rows(table, "COUNT(*)", |row| row.get::<_, i64>(0))?.iter().sum::<i64>() {
            report.note(format!("{what}: {count}"));
        }
    }
    let folders = source.user_folders()?;
    for (name, what) in PATHS {
        let paths = folders.iter().map(|(_, folder)| folder.join(name));
        let mut found =
            paths.filter(|path| path.is_file() || path.read_dir().is_ok_and(|mut inside| inside.next().is_some()));
        if let Some(first) = found.next() {
            let more = Some(found.count()).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
            report.note(format!("{what}: {}{}", first.display(), more.unwrap_or_default()));
        }
    }
    Ok(())
}
