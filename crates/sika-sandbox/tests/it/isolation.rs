use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;

use sika_sandbox::{Exit, FileError, Mount, SandboxConfig};

use crate::fixture::{Fixture, THREAD};

fn put(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[tokio::test]
async fn host_files_and_other_threads_are_absent() {
    let fixture = Fixture::new();
    put(&fixture.dir.path().join("private.txt"), "private");
    fixture.run_in("other", "touch theirs /tmp/theirs ~/theirs").await;
    let paths =
        format!("{} theirs /tmp/theirs ~/theirs /etc/shadow /etc/ssh /etc/ssl/private", fixture.dir.path().display());
    assert_eq!(fixture.output(&format!("for path in {paths}; do test ! -e $path || echo $path; done")).await, "");
}

#[tokio::test]
async fn only_the_threads_own_folders_are_writable() {
    let writable = Fixture::new().output(r#"awk '$6 !~ /^ro/ { print $5 }' /proc/self/mountinfo | sort"#).await;
    assert_eq!(writable, "/dev/pts\n/dev/shm\n/home/sandbox\n/mnt/user-data\n/tmp\n");
}

#[tokio::test]
async fn commands_and_the_init_have_no_privileges() {
    let fixture = Fixture::new();
    let status = "grep -hE '^(Cap(Prm|Eff|Bnd)|NoNewPrivs|Seccomp):' /proc/{1,self}/status | sort -u | tr -s 0";
    assert_eq!(fixture.output(status).await, "CapBnd:\t0\nCapEff:\t0\nCapPrm:\t0\nNoNewPrivs:\t1\nSeccomp:\t2\n");
    assert!(fixture.run("unshare --user true").await.1.contains("not permitted"));
    assert!(fixture.run("cat /proc/1/environ").await.1.contains("denied"));
    assert_eq!(fixture.output("kill -KILL 1; kill -STOP 1; echo on").await, "on\n");
}

#[tokio::test]
async fn the_environment_is_allow_listed() {
    let environment = [("GREETING".into(), "hello".into())].into();
    let seen = Fixture::with(SandboxConfig { environment, ..SandboxConfig::default() }).output("env").await;
    assert!(std::env::var_os("CARGO_MANIFEST_DIR").is_some(), "the tests run under Cargo");
    assert!(seen.contains("GREETING=hello\n") && !seen.contains("CARGO_MANIFEST") && !seen.contains("SIKA"), "{seen}");
}

#[tokio::test]
async fn the_loopback_is_up_and_is_not_the_hosts() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    // With the interface down, this would be "unreachable".
    let (_, output) = Fixture::new().run(&format!("exec 3<>/dev/tcp/localhost/{port}")).await;
    assert!(output.contains("Connection refused"), "{output}");
}

#[tokio::test]
async fn toolchains_run_but_what_lies_beside_them_is_absent() {
    let host = tempfile::tempdir().unwrap();
    let at = |path: &str| host.path().join(path);
    put(&at("manager/shims/greet"), "#!/bin/sh\nexec $(dirname $0)/../versions/1/greet");
    put(&at("manager/versions/1/greet"), "#!/bin/sh\necho hello");
    put(&at("app/bin/linked"), "#!/bin/sh\ncat $(dirname $(realpath $0))/../lib/word");
    put(&at("app/lib/word"), "world\n");
    symlink("../../app/bin/linked", at("manager/shims/linked")).unwrap();
    for secret in ["manager/credentials.toml", "app/etc/npmrc", "app/lib/data/journal", "app/lib/.env"] {
        put(&at(secret), "secret");
    }
    let environment = [("PATH".into(), format!("{}:/usr/bin:/bin", at("manager/shims").display()))].into();
    let config = SandboxConfig { environment, ..SandboxConfig::default() };
    let fixture = Fixture::hiding(config, vec![at("app/lib/data"), at("app/lib/.env")]);

    assert_eq!(fixture.output("greet; linked").await, "hello\nworld\n");
    let search = format!("find {} -exec cat {{}} + 2>/dev/null | grep -c secret", host.path().display());
    assert_eq!(fixture.run(&search).await.1, "0\n");
    assert!(fixture.run(&format!("touch {}", at("app/lib/word").display())).await.1.contains("Read-only"));
}

#[tokio::test]
async fn mounts_look_the_same_to_commands_and_file_access() {
    let host = tempfile::tempdir().unwrap();
    let mount = |name: &str, read_only| {
        put(&host.path().join(name).join("name"), name);
        Mount { host_path: host.path().join(name), container_path: format!("/mnt/{name}").into(), read_only }
    };
    let mounts = vec![mount("skills", true), mount("skills-extra", false)];
    let fixture = Fixture::with(SandboxConfig { mounts, ..SandboxConfig::default() });
    let files = fixture.sandboxes.files(THREAD);

    assert_eq!(files.read("/mnt/skills-extra/name", 99).unwrap(), b"skills-extra");
    files.write("/mnt/skills-extra/new", "+new").unwrap();
    assert_eq!(fixture.output("ln -s /mnt/skills link; cat link/name /mnt/skills-extra/new").await, "skills+new");
    assert_eq!(files.read("link/name", 99).unwrap(), b"skills");
    assert!(matches!(files.write("link/name", ""), Err(FileError::Forbidden { .. })));
    assert!(matches!(files.remove("/mnt/skills/name"), Err(FileError::Forbidden { .. })));
    assert!(fixture.run("touch link/name").await.1.contains("Read-only"));
}

#[tokio::test]
async fn a_lent_folder_shows_in_one_workspace_while_the_loan_lasts() {
    let (fixture, host) = (Fixture::new(), tempfile::tempdir().unwrap());
    put(&host.path().join("name"), "lent");
    let lend = || fixture.sandboxes.lend(THREAD, vec![(host.path().into(), "/mnt/skills/own".into())]).unwrap();
    fixture.output("test ! -e /mnt/skills").await;
    let loan = lend();
    assert_eq!(fixture.output("touch /tmp/warm; cat /mnt/skills/own/name").await, "lent");
    assert_eq!(fixture.sandboxes.files(THREAD).read("/mnt/skills/own/name", 9).unwrap(), b"lent");
    assert!(fixture.run("touch /mnt/skills/own/name").await.1.contains("Read-only"));
    assert_eq!(fixture.run_in("other", "test -e /mnt/skills").await.0, Exit::Code(1));
    drop(loan);
    let loan = lend();
    drop(lend());
    fixture.output("test -e /tmp/warm").await;
    drop(loan);
    fixture.output("test ! -e /mnt/skills").await;
}

#[tokio::test]
async fn threads_read_what_was_provisioned_and_cannot_change_it() {
    let fixture = Fixture::new();
    fixture.output("true").await;
    assert_eq!(fixture.sandboxes.provision("echo kept > /opt/sandbox/file").await.unwrap().0, Exit::Code(0));
    assert_eq!(fixture.output("cat /opt/sandbox/file").await, "kept\n");
    assert!(fixture.run("rm /opt/sandbox/file").await.1.contains("Read-only"));
}

#[tokio::test]
async fn memory_is_limited() {
    let fixture = Fixture::with(SandboxConfig { memory_limit_mb: 64, ..SandboxConfig::default() });
    let fill = |size| format!("dd if=/dev/zero of=/dev/null count=1 bs={size}");
    assert_ne!(fixture.run(&fill("200M")).await.0, Exit::Code(0));
    assert_eq!(fixture.run(&fill("10M")).await.0, Exit::Code(0));
}

#[tokio::test]
async fn processes_are_limited_as_the_check_says() {
    let fixture = Fixture::with(SandboxConfig { process_limit: 20, ..SandboxConfig::default() });
    let claimed = fixture.sandboxes.check().await.unwrap().contains("20 processes");
    let nested = "nest() { [ $1 = 0 ] || { (nest $(($1 - 1))); exit; }; }; nest 40";
    let mut running = fixture.sandboxes.exec(THREAD, nested).await.unwrap();
    // Bash complains at the first refusal; without one, the command ends in silence.
    let refused = matches!(running.next().await.unwrap(), sika_sandbox::Progress::Output(_));
    assert_eq!(refused, claimed);
    assert!(claimed || rustix::process::getuid().is_root());
}

/// This test runs twice: once as itself, and once in a namespace of its own that allows no others.
#[tokio::test]
async fn a_host_without_namespaces_is_told_the_mend() {
    if std::env::var_os("BARRED").is_some() {
        let said = Fixture::new().sandboxes.check().await.unwrap_or_else(|error| error.to_string());
        return assert!(said.contains("max_user_namespaces="), "{said}");
    }
    let bar = "echo 0 > /proc/sys/user/max_user_namespaces && exec /dev/stdin is_told_the_mend";
    let mut barred = std::process::Command::new("unshare");
    barred.args(["--map-root-user", "sh", "-c", bar]).env("BARRED", "1");
    let output = barred.stdin(fs::File::open("/proc/self/exe").unwrap()).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
}

/// Root has cgroups and overrides file modes, so as root the rest of this suite proves too little.
#[test]
fn all_of_this_holds_for_an_ordinary_user() {
    let mut suite = std::process::Command::new("/proc/self/exe");
    suite.args(["--skip", "ordinary_user"]).current_dir("/").env_remove("TMPDIR");
    if rustix::process::getuid().is_root() {
        suite.uid(65534).gid(65534);
    }
    let output = suite.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}
