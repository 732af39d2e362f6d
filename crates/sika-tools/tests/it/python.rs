use serde_json::json;
use sika_sandbox::{NetworkPolicy, SandboxConfig};

use crate::fixture::Fixture;

fn offline(seconds: u64) -> Fixture {
    let network = NetworkPolicy::new(["none"]).unwrap();
    Fixture::with(SandboxConfig { network, bash_command_timeout: seconds, ..SandboxConfig::default() })
}

async fn run(fixture: &Fixture, code: &str) -> String {
    fixture.ok("python", json!({"code": code})).await
}

#[tokio::test]
async fn cells_build_on_one_another_and_output_keeps_its_order() {
    let fixture = offline(60);
    fixture.put("helper.py", "def double(n): return 2 * n");
    for (code, printed) in [
        ("import os, sys, helper\n数 = helper.double(21)", "[No output]"),
        ("print('一'); os.system('echo b >&2'); print('c', file=sys.stderr); 数", "一\nb\nc\n42\n"),
        ("os.getcwd(), sys.stdin.read(), __name__", "('/mnt/user-data/workspace', '', '__main__')\n"),
        ("import asyncio\nawait asyncio.sleep(0, 'awaited')", "'awaited'\n"),
        ("def f(n): return n + 数\nimport pickle\npickle.loads(pickle.dumps(f))(1)", "43\n"),
        ("sys.exit(0)", "[Exit with 0. Variables are kept]\n"),
        ("import io; sys.stdout = io.TextIOWrapper(sys.stdout.buffer, 'utf-8'); print('wrapped')", "wrapped\n"),
        ("sys.stdout.close()", "[No output]"),
        ("print(数, end='')", "42"),
    ] {
        assert_eq!(run(&fixture, code).await, printed);
    }
    assert!(run(&fixture, "print('x' * 1000000)").await.contains("The whole output is in"));
}

#[tokio::test]
async fn an_error_shows_only_the_cells_own_frames_and_loses_nothing() {
    let fixture = offline(60);
    let output = fixture.call("python", json!({"code": "kept = 1\nkept / 0"})).await;
    assert!(output.failed && output.text.contains("\"<cell 1>\", line 2") && !output.text.contains("sika_"));
    fixture.fails("python", json!({"code": "1 +"}), "SyntaxError").await;
    assert_eq!(run(&fixture, "kept").await, "1\n");
}

#[tokio::test]
async fn a_crash_names_what_was_lost() {
    let fixture = offline(60);
    run(&fixture, "import os\ntable = 1").await;
    fixture.fails("python", json!({"code": "os.kill(os.getpid(), 9)"}), "is lost, and so are os, table").await;
    let notice = "[This is a new interpreter. Files are kept, but these are no longer defined: os, table]\n2\n";
    assert_eq!(run(&fixture, "1 + 1").await, notice);
}

#[tokio::test]
async fn a_cell_out_of_time_keeps_its_variables_unless_it_must_be_killed() {
    let fixture = offline(2);
    // On a busy machine, starting may itself take longer than that.
    while fixture.call("python", json!({"code": "import signal, time"})).await.failed {}
    fixture.fails("python", json!({"code": "step = 1; time.sleep(600)"}), "stopped after 2 s").await;
    let deaf = "print(step); signal.signal(signal.SIGALRM, signal.SIG_IGN); time.sleep(600)";
    fixture.fails("python", json!({"code": deaf}), "1\n[Timed out after 2 s, and the interpreter had to be").await;
}

#[tokio::test]
async fn packages_are_installed_on_first_need_and_a_failure_says_why() {
    // A Python with no packages, whose pip is a stand-in that fails the first time.
    let host = tempfile::tempdir().unwrap();
    let made = std::process::Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(host.path()).status();
    assert!(made.unwrap().success());
    let pip = "import pathlib, sys\ntarget = pathlib.Path(sys.argv[6].split('=')[1])\ntried = target.with_name('tried')\n\
        if not tried.exists(): tried.touch(); sys.exit('no route')\n\
        target.mkdir(); (target / 'xlrd.py').write_text('name = 7')";
    std::fs::write(host.path().join("lib/pip.py"), pip).unwrap();
    let root = host.path().display();
    let environment =
        [("PATH".into(), format!("{root}/bin:/usr/bin:/bin")), ("PYTHONPATH".into(), format!("{root}/lib"))].into();
    let fixture = Fixture::with(SandboxConfig { environment, ..SandboxConfig::default() });
    let hide_hosts =
        "import sys\nsys.path = [entry for entry in sys.path if '.local' in entry or 'packages' not in entry]";
    run(&fixture, hide_hosts).await;

    fixture
        .fails("python", json!({"code": "import xlrd"}), "xlrd could not be installed: pip ended with 1:\nno route")
        .await;
    assert_eq!(run(&fixture, "import xlrd; xlrd.name").await, "7\n");
    fixture.fails("python", json!({"code": "open(xlrd.__file__, 'w')"}), "Read-only").await;
    assert_eq!(fixture.ok("bash", json!({"command": "python3 -c 'import xlrd; print(xlrd.name)'"})).await, "7\n");
}
