//! Runs one conversion in a process of its own, which is this executable run again.
//!
//! The child takes over before `main`, so a program needs no code for this. In each direction there
//! goes one line of JSON, then the file or its Markdown.

use std::io::{self, BufRead, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Output, Stdio};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::{Document, Error, MAX_BYTES, Source, formats};

const TRIGGER: &str = "SIKA_CONVERT_CHILD";

/// What one conversion may use.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    pub time: Duration,
    /// Enforced on Linux only.
    pub memory_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(60), memory_bytes: 2 << 30 }
    }
}

/// Converts without a cache. Dropping the future ends the conversion.
pub async fn convert(source: &Source, limits: Limits) -> Result<Document, Error> {
    if source.bytes.len() as u64 > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    match tokio::time::timeout(limits.time, run_child(source, limits)).await {
        Ok(Ok(output)) if output.status.success() => read_reply(output.stdout),
        Ok(Ok(output)) => Err(cause_of_death(&output, limits)),
        Ok(Err(error)) => Err(Error::Unavailable(error.to_string())),
        Err(_) => Err(Error::OutOfTime(limits.time.as_secs())),
    }
}

async fn run_child(source: &Source, limits: Limits) -> io::Result<Output> {
    // Whatever can start a child thereby refers to the hook, so no linker leaves it out.
    std::hint::black_box(&BEFORE_MAIN);
    // On Linux this name holds even after an upgrade has replaced the file.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut child = Command::new(program)
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH"))
        .env(TRIGGER, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let mut input = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let header = serde_json::to_string(&(source, source.bytes.len(), limits))? + "\n";
    let send = async move {
        input.write_all(header.as_bytes()).await?;
        input.write_all(&source.bytes).await
    };
    // If the child stops reading, the way that it ended says why.
    tokio::join!(send, child.wait_with_output()).1
}

fn read_reply(reply: Vec<u8>) -> Result<Document, Error> {
    let garbled = |error: &dyn std::error::Error| Error::Crashed(error.to_string());
    let mut reply = String::from_utf8(reply).map_err(|error| garbled(&error))?;
    let header: String = reply.drain(..reply.find('\n').map_or(0, |end| end + 1)).collect();
    let document = serde_json::from_str::<Result<Document, Error>>(&header).map_err(|error| garbled(&error))??;
    Ok(Document { markdown: reply, ..document })
}

fn cause_of_death(output: &Output, limits: Limits) -> Error {
    let said = String::from_utf8_lossy(&output.stderr);
    if said.contains("memory allocation of") || said.contains("out of memory") {
        Error::OutOfMemory(limits.memory_bytes >> 20)
    } else if output.status.signal() == Some(libc::SIGSEGV) {
        Error::TooComplex("the parser ran out of stack".into())
    } else {
        Error::Crashed(said.lines().next().map_or(output.status.to_string(), |line| line.chars().take(200).collect()))
    }
}

// SAFETY: the loader calls each pointer in this section once before `main`, with the C ABI, under
// which the function may ignore the arguments.
#[allow(unsafe_code)]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
#[used]
static BEFORE_MAIN: extern "C" fn() = take_over_if_asked;

extern "C" fn take_over_if_asked() {
    if std::env::var_os(TRIGGER).is_some() {
        std::panic::set_hook(Box::new(|panic| eprintln!("{}", panic.payload_as_str().unwrap_or("panic"))));
        let served = std::panic::catch_unwind(|| serve().inspect_err(|error| eprintln!("{error}")));
        std::process::exit(i32::from(!matches!(served, Ok(Ok(())))));
    }
}

fn serve() -> io::Result<()> {
    let (mut input, mut header) = (io::stdin().lock(), String::new());
    input.read_line(&mut header)?;
    let (mut source, length, limits): (Source, usize, Limits) = serde_json::from_str(&header)?;
    lower(Resource::Core, 0)?;
    // The parent keeps the time. This ends a child whose parent was killed.
    lower(Resource::Cpu, limits.time.as_secs() + 2)?;
    if cfg!(target_os = "linux") {
        lower(Resource::Data, limits.memory_bytes)?;
    }
    source.bytes = vec![0; length];
    input.read_exact(&mut source.bytes)?;

    let converted = formats::convert(&source);
    let mut output = io::stdout().lock();
    writeln!(output, "{}", serde_json::to_string(&converted)?)?;
    output.write_all(converted.unwrap_or_default().markdown.as_bytes())?;
    output.flush()
}

fn lower(resource: Resource, limit: u64) -> io::Result<()> {
    let limit = Some(getrlimit(resource).current.map_or(limit, |current| current.min(limit)));
    Ok(setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}
