//! Reads what a process and its data folder use. Child processes, such as sandboxes, are not counted.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

/// Linux reports CPU time in hundredths of a second, so measure a good many of them.
const TICK: Duration = Duration::from_millis(10);

/// User and system time so far, over all threads.
pub fn cpu(pid: u32) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let (_, after_name) = stat.rsplit_once(')').context("the process has no name")?;
    let ticks = after_name.split_whitespace().skip(11).take(2).map(str::parse::<u32>).sum::<Result<u32, _>>()?;
    Ok(TICK * ticks)
}

/// Resident bytes now.
pub fn memory(pid: u32) -> Result<usize> {
    status_bytes(pid, "VmRSS:")
}

/// The most resident bytes so far.
pub fn peak_memory(pid: u32) -> Result<usize> {
    status_bytes(pid, "VmHWM:")
}

fn status_bytes(pid: u32, label: &str) -> Result<usize> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let kib = status.split_whitespace().skip_while(|word| *word != label).nth(1);
    Ok(kib.with_context(|| format!("the process reports no {label}"))?.parse::<usize>()? * 1024)
}

/// The total length of the files at or beneath `path`.
pub fn disk(path: &Path) -> Result<usize> {
    let metadata = fs::symlink_metadata(path)?;
    if metadata.is_dir() {
        fs::read_dir(path)?.map(|entry| disk(&entry?.path())).sum()
    } else {
        Ok(metadata.len() as usize)
    }
}
