//! The macOS level: the init, and so every command, runs under one `sandbox-exec` profile.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use tokio::process::Command;

use super::protocol::Plan;

const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork file-read-metadata file-map-executable sysctl-read ipc-posix-sem)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow process-info-listpids)
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.trustd.agent"))
(allow file-read* (literal "/" "/dev/random" "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null" "/dev/zero") (subpath "/dev/fd"))
"#;

const READ: &str = "allow file-read*";
const WRITE: &str = "allow file-read* file-write*";
const HIDE: &str = "deny file-read* file-write*";

/// Runs `program` confined to the plan's folders and ports.
pub fn command(plan: &Plan, program: &Path) -> Command {
    let binds = plan.binds.iter().map(|bind| (bind.source.as_path(), if bind.read_only { READ } else { WRITE }));
    let masks = plan.masks.iter().map(|mask| (mask.as_path(), HIDE));
    // The keeper is confined too, and has to remove the scratch folder.
    let own = plan.scratch.iter().map(|scratch| (scratch.as_path(), WRITE)).chain([(program, READ)]);
    let real = binds.chain(masks).chain(own).filter_map(|(path, rule)| Some((path.canonicalize().ok()?, rule)));
    let mut command = Command::new("/usr/bin/sandbox-exec");
    command.args(arguments(real.collect(), &plan.ports)).arg(program);
    command
}

/// Paths go in parameters, so that no name can be read as a rule.
fn arguments(mut rules: Vec<(PathBuf, &str)>, ports: &[u16]) -> Vec<OsString> {
    // The last rule that matches decides, so the deepest go last.
    rules.sort_by_key(|(path, _)| path.components().count());
    let (mut arguments, mut profile) = (Vec::new(), BASE.to_owned());
    for (number, (path, rule)) in rules.into_iter().enumerate() {
        profile += &format!("({rule} (subpath (param \"P{number}\")))\n");
        let mut parameter = OsString::from(format!("-DP{number}="));
        parameter.push(path);
        arguments.push(parameter);
    }
    profile.extend(ports.iter().map(|port| format!("(allow network-outbound (remote ip \"localhost:{port}\"))\n")));
    arguments.extend(["-p".into(), profile.into(), "--".into()]);
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deeper_rules_come_later_and_paths_stay_out_of_the_profile() {
        let rules = vec![("/usr/data/a\") (allow".into(), WRITE), ("/usr/data".into(), HIDE), ("/usr".into(), READ)];
        let arguments = arguments(rules, &[81]);
        assert_eq!(arguments[..4], ["-DP0=/usr", "-DP1=/usr/data", "-DP2=/usr/data/a\") (allow", "-p"]);
        let added = r#"(allow file-read* (subpath (param "P0")))
(deny file-read* file-write* (subpath (param "P1")))
(allow file-read* file-write* (subpath (param "P2")))
(allow network-outbound (remote ip "localhost:81"))
"#;
        assert_eq!(arguments[4], *format!("{BASE}{added}"));
    }
}
