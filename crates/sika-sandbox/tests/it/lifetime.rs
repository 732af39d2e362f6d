use std::path::Path;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use sika_sandbox::{Command, Exit, Progress, SandboxConfig, SandboxError};

use crate::fixture::{Fixture, Sleeper, THREAD, finish, until};

fn parent_of(pid: i32) -> i32 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap().trim().parse().unwrap()
}

/// Leaves a process in the background, which lives as long as the sandbox does.
async fn witness(fixture: &Fixture, thread: &str) -> Sleeper {
    let sleeper = Sleeper::new();
    fixture.run_in(thread, &format!("{} &", sleeper.0)).await;
    sleeper.reaches(1).await;
    sleeper
}

#[tokio::test]
async fn release_ends_the_sandbox_and_keeps_the_files() {
    let fixture = Fixture::new();
    fixture.output("touch kept ~/kept /tmp/lost; mkdir -p ~/cache/locked; chmod 0 ~/cache").await;
    let sleeper = witness(&fixture, THREAD).await;
    fixture.sandboxes.release(THREAD);
    sleeper.reaches(0).await;
    fixture.output("test -e kept -a -e ~/kept -a ! -e /tmp/lost").await;

    fixture.sandboxes.release(THREAD);
    fixture.sandboxes.files(THREAD).remove_all().unwrap();
    assert!(!fixture.dir.path().join("threads").join(THREAD).exists());
}

#[tokio::test]
async fn a_sandbox_expires_when_idle_but_not_during_a_command() {
    let fixture = Fixture::with(SandboxConfig { idle_timeout: 1, ..SandboxConfig::default() });
    let sleeper = Sleeper::new();
    let running = fixture.sandboxes.exec(THREAD, &format!("{} & sleep 1.3; echo on", sleeper.0)).await.unwrap();
    sleeper.reaches(1).await;
    assert_eq!(finish(running).await.unwrap(), (Exit::Code(0), "on\n".into()));
    sleeper.reaches(0).await;
    assert_eq!(fixture.output("echo again").await, "again\n");
}

#[tokio::test]
async fn a_dead_init_is_reported_and_replaced() {
    let fixture = Fixture::new();
    let init = parent_of(witness(&fixture, THREAD).await.pids()[0]);
    let running = fixture.sandboxes.exec(THREAD, "sleep 600").await.unwrap();
    kill_process(Pid::from_raw(init).unwrap(), Signal::KILL).unwrap();
    assert!(matches!(finish(running).await, Err(SandboxError::Lost)));
    assert_eq!(fixture.output("echo again").await, "again\n");
}

#[tokio::test]
async fn the_longest_idle_sandbox_makes_room_but_never_a_busy_one() {
    let fixture = Fixture::with(SandboxConfig { max_warm: 3, ..SandboxConfig::default() });
    let busy = Sleeper::new();
    let _running = fixture.sandboxes.exec("busy", &busy.0).await.unwrap();
    let (old, recent) = (witness(&fixture, "old").await, witness(&fixture, "recent").await);
    fixture.run_in("new", "true").await;
    old.reaches(0).await;
    recent.reaches(1).await;
    busy.reaches(1).await;
}

#[tokio::test]
async fn a_resting_command_goes_on_but_does_not_keep_its_sandbox() {
    let fixture = Fixture::with(SandboxConfig { max_warm: 1, ..SandboxConfig::default() });
    let mut cat = fixture.sandboxes.exec(THREAD, Command { with_input: true, ..Command::from("cat") }).await.unwrap();
    cat.rest();
    assert!(fixture.sandboxes.resume(THREAD, &mut cat, Duration::from_secs(60)));
    cat.write(b"heard").await.unwrap();
    assert_eq!(cat.next().await.unwrap(), Progress::Output(b"heard".into()));
    cat.rest();
    fixture.run_in("other", "true").await;
    assert!(cat.is_lost() && !fixture.sandboxes.resume(THREAD, &mut cat, Duration::from_secs(60)));
}

/// This test runs twice: once as itself, and once as the server that it kills.
#[tokio::test]
async fn nothing_outlives_a_killed_server() {
    if let Ok(command) = std::env::var("SERVE_COMMAND") {
        Fixture::new().run(&command).await;
        unreachable!("the server is killed before its command ends");
    }
    let (sleeper, scratch) = (Sleeper::new(), tempfile::tempdir().unwrap());
    let mut server = tokio::process::Command::new("/proc/self/exe");
    server.arg("nothing_outlives_a_killed_server").env("SERVE_COMMAND", &sleeper.0).env("TMPDIR", scratch.path());
    let mut server = server.stdout(std::process::Stdio::null()).kill_on_drop(true).spawn().unwrap();
    sleeper.reaches(1).await;
    let keeper = parent_of(parent_of(parent_of(sleeper.pids()[0])));
    assert_eq!(parent_of(keeper) as u32, server.id().unwrap());
    let groups = std::fs::read_to_string(format!("/proc/{}/cgroup", sleeper.pids()[0])).unwrap();

    server.kill().await.unwrap();
    sleeper.reaches(0).await;
    for group in groups.lines().filter(|line| line.contains("sika-sandbox")) {
        let (controller, path) = group.split_once(':').unwrap().1.split_once(":/").unwrap();
        until("the cgroup removed", || !Path::new("/sys/fs/cgroup").join(controller).join(path).exists()).await;
    }
}
