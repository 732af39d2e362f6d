//! Bundles the UI with Vite. If that cannot be done, the binary gets a page that says how to mend it.

use std::fmt::Write;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

const LOCK_FILE: &str = "package-lock.json";
const SOURCES: [&str; 6] = ["src", "public", "index.html", "unbuilt.html", "vite.config.ts", LOCK_FILE];

fn main() -> io::Result<()> {
    SOURCES.iter().for_each(|source| println!("cargo::rerun-if-changed={source}"));
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let bundle = out.join("bundle");
    if let Err(cause) = build(&bundle) {
        let advice = "The web UI was not built. Install Node.js 20.19 or later, run `cargo clean -p sika-web` \
                      (with `--release` if you use that) and build again.";
        format!("{advice}\n{cause}").lines().for_each(|line| println!("cargo::warning={line}"));
        let _ = fs::remove_dir_all(&bundle);
        fs::create_dir_all(&bundle)?;
        fs::copy("unbuilt.html", bundle.join("index.html"))?;
    }
    let mut table = String::new();
    list(&bundle, "", &mut table)?;
    fs::write(out.join("files.rs"), format!("&[{table}]"))
}

fn build(bundle: &Path) -> io::Result<()> {
    // Builds of several profiles share `node_modules`.
    let lock = File::open(LOCK_FILE)?;
    lock.lock()?;
    let installed = fs::metadata("node_modules/.package-lock.json").and_then(|receipt| receipt.modified()).ok();
    if installed < Some(lock.metadata()?.modified()?) {
        // Whoever works on the UI keeps their tools.
        let tools = if Path::new("node_modules/typescript").exists() { "--include=dev" } else { "--omit=dev" };
        run(Command::new("npm").args(["ci", tools]))?;
    }
    run(Command::new("node").args(["node_modules/vite/bin/vite.js", "build", "--emptyOutDir", "--outDir"]).arg(bundle))
}

fn run(command: &mut Command) -> io::Result<()> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| io::Error::other(format!("cannot run {program}: {error}")))?;
    let failure = || io::Error::other(format!("{program} failed: {}", String::from_utf8_lossy(&output.stderr)));
    output.status.success().then_some(()).ok_or_else(failure)
}

fn list(folder: &Path, prefix: &str, table: &mut String) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (file, path) = (entry.path(), format!("{prefix}/{}", entry.file_name().display()));
        if file.is_dir() {
            list(&file, &path, table)?;
        } else {
            let _ = writeln!(table, "({path:?}, include_bytes!({file:?})),");
        }
    }
    Ok(())
}
