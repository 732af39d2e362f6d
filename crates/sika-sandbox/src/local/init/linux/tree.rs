//! Killing one command's processes while those of other commands go on.

use std::collections::{HashMap, HashSet};
use std::fs;

use rustix::process::{Pid, Signal, kill_process};

const MAX_ROUNDS: usize = 100;

/// Kills `shell` and all its descendants. The shell adopts orphans, so it has to die last.
pub fn kill(shell: Pid) {
    kill_process(shell, Signal::STOP).ok();
    kill_descendants(shell);
    kill_process(shell, Signal::KILL).ok();
}

pub fn kill_descendants(root: Pid) {
    let mut killed = HashSet::new();
    // A process may fork between being listed and being killed, so look until nothing is new.
    for _ in 0..MAX_ROUNDS {
        let before = killed.len();
        for pid in descendants(root).into_iter().filter(|&pid| killed.insert(pid)) {
            kill_process(pid, Signal::KILL).ok();
        }
        if killed.len() == before {
            break;
        }
    }
}

fn descendants(root: Pid) -> Vec<Pid> {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    for (pid, parent) in fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(pid_and_parent) {
        children.entry(parent).or_default().push(pid);
    }
    let (mut found, mut pending) = (Vec::new(), vec![root]);
    while let Some(parent) = pending.pop() {
        let next = children.remove(&parent).unwrap_or_default();
        found.extend(&next);
        pending.extend(next);
    }
    found
}

fn pid_and_parent(entry: fs::DirEntry) -> Option<(Pid, Pid)> {
    let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
    let stat = fs::read(entry.path().join("stat")).ok()?;
    // The line reads `pid (name) state parent ...`, and the name may hold any bytes.
    let parent = String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()?;
    Some((pid, Pid::from_raw(parent)?))
}
