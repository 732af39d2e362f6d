//! The weaker levels. A seccomp filter on the test's own thread stands in for a locked-down host.

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use sika_sandbox::{Exit, Mount, SandboxConfig};

use crate::fixture::{Fixture, Sleeper, THREAD, until};
use crate::network::{allowing, ask, by_proxy, echo_server};

const NAMESPACES: &[i64] = &[libc::SYS_unshare];
const EVERYTHING: &[i64] = &[libc::SYS_unshare, libc::SYS_landlock_create_ruleset];

fn bar(calls: &[i64]) {
    let (rules, arch) = (calls.iter().map(|&call| (call, Vec::new())).collect(), std::env::consts::ARCH.try_into());
    let filter =
        SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Errno(libc::ENOSYS as u32), arch.unwrap());
    seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
}

fn allowing_host_bash() -> Fixture {
    Fixture::with(SandboxConfig { allow_host_bash: true, ..SandboxConfig::default() })
}

#[tokio::test]
async fn the_strongest_level_that_works_is_used_and_named() {
    assert!(allowing_host_bash().sandboxes.check().await.unwrap().starts_with("Linux namespaces"));
    bar(NAMESPACES);
    let in_force = allowing_host_bash().sandboxes.check().await.unwrap();
    assert!(in_force.starts_with("Landlock") && in_force.contains("cannot create a user namespace"), "{in_force}");
    bar(EVERYTHING);
    assert!(allowing_host_bash().sandboxes.check().await.unwrap().starts_with("NO ISOLATION"));
    let refusal = Fixture::new().sandboxes.check().await.unwrap_err().to_string();
    assert!(["cannot isolate", "Landlock", "allow_host_bash"].iter().all(|part| refusal.contains(part)), "{refusal}");
}

#[tokio::test]
async fn under_landlock_only_the_threads_own_files_can_be_used() {
    bar(NAMESPACES);
    let host = tempfile::tempdir().unwrap();
    let at = |path: &str| host.path().join(path);
    for file in ["private", "skills/name", "tool/bin/hidden", "tool/bin/shown"] {
        std::fs::create_dir_all(at(file).parent().unwrap()).unwrap();
        std::fs::write(at(file), "text\n").unwrap();
    }
    let mounts = vec![Mount { host_path: at("skills"), container_path: "/mnt/skills".into(), read_only: true }];
    let environment = [("PATH".into(), format!("{}:/usr/bin:/bin", at("tool/bin").display()))].into();
    let config = SandboxConfig { mounts, environment, ..SandboxConfig::default() };
    let (fixture, host) = (Fixture::hiding(config, vec![at("tool/bin/hidden")]), host.path().display());
    fixture.run_in("other", "touch theirs").await;

    let work =
        format!("cat $SANDBOX_ROOT/mnt/skills/name {host}/tool/bin/shown > $SANDBOX_ROOT/mnt/user-data/outputs/a");
    fixture.output(&format!("{work} && touch ~/a $(mktemp) && echo > /dev/stderr")).await;
    assert_eq!(fixture.sandboxes.files(THREAD).read("../outputs/a", 99).unwrap(), b"text\ntext\n");
    for refused in [
        format!("cat {host}/private"),
        format!("echo > {host}/private"),
        format!("cat {host}/tool/bin/hidden"),
        format!("rm -f {host}/skills/name"),
        "cat ../../../other/user-data/workspace/theirs".into(),
        "touch $SANDBOX_ROOT/opt/sandbox/a".into(),
        format!("cat /proc/{}/environ", std::process::id()),
    ] {
        assert!(fixture.run(&refused).await.1.contains("Permission denied"), "{refused}");
    }
}

#[tokio::test]
async fn under_landlock_every_connection_goes_to_the_proxy() {
    bar(NAMESPACES);
    let (named, other) = (echo_server().await, echo_server().await);
    let fixture = Fixture::with(allowing(&format!("localhost:{named}")));
    assert!(fixture.output(&by_proxy(&format!("GET http://localhost:{named}/a"))).await.contains("GET /a"));
    assert!(fixture.output(&by_proxy(&format!("GET http://localhost:{other}/"))).await.starts_with("HTTP/1.1 403"));
    assert!(fixture.output(&ask(&other.to_string(), "GET /")).await.contains("This is the sandbox's proxy"));
    assert!(fixture.run(&format!("echo > /dev/udp/127.0.0.1/{other}")).await.1.contains("not supported"));
}

#[tokio::test]
async fn at_each_weaker_level_processes_end_with_their_command_or_their_sandbox() {
    for barred in [NAMESPACES, EVERYTHING] {
        bar(barred);
        let (fixture, doomed, spared) = (allowing_host_bash(), Sleeper::new(), Sleeper::new());
        let scratch = fixture.output(&format!("setsid {} & printf %s $SANDBOX_ROOT", spared.0)).await;
        let running = fixture.sandboxes.exec(THREAD, &format!("(setsid {0} &); {0}", doomed.0)).await.unwrap();
        assert!(!running.has_mounts());
        doomed.reaches(2).await;
        drop(running);
        doomed.reaches(0).await;
        spared.reaches(1).await;
        assert_eq!(fixture.run("printenv CARGO_MANIFEST_DIR").await.0, Exit::Code(1));
        fixture.sandboxes.release(THREAD);
        spared.reaches(0).await;
        until("the scratch folder removed", || !std::path::Path::new(&scratch).exists()).await;
    }
}
