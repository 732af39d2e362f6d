//! Runs one piece of heavy work in a process of its own, which is this executable run again.
//!
//! Work that hangs, panics or balloons thereby costs a [`Failure`] and nothing else. The child takes
//! over before `main`, so a program needs no code for this. In each direction there goes one line
//! of JSON, then plain bytes.

use std::io::{self, BufRead, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Output, Stdio};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

const TRIGGER: &str = "SIKA_CHILD";

/// All that a child sees of the environment: where libraries and fonts are.
const INHERITED: [&str; 4] = ["LD_LIBRARY_PATH", "HOME", "XDG_DATA_HOME", "FONTCONFIG_FILE"];

/// What one piece of work may use.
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

#[derive(Debug)]
pub enum Failure {
    OutOfTime { seconds: u64 },
    OutOfMemory { mebibytes: u64 },
    OutOfStack,
    Crashed(String),
    NotStarted(io::Error),
}

/// Made by [`worker!`].
pub struct Worker<Request, Reply> {
    pub name: &'static str,
    pub hook: &'static extern "C" fn(),
    pub work: fn(Request, Vec<u8>) -> (Reply, Vec<u8>),
}

/// Declares a [`Worker`]: `worker!(static NAME: Request => Reply = function)`.
#[macro_export]
macro_rules! worker {
    (static $name:ident: $request:ty => $reply:ty = $work:expr) => {
        static $name: $crate::Worker<$request, $reply> = {
            extern "C" fn take_over() {
                $name.take_over_if_asked();
            }
            // SAFETY: the loader calls each pointer in this section once before `main`, with the C
            // ABI, under which the function may ignore the arguments.
            #[allow(unsafe_code)]
            #[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
            #[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
            #[used]
            static BEFORE_MAIN: extern "C" fn() = take_over;
            $crate::Worker { name: module_path!(), hook: &BEFORE_MAIN, work: $work }
        };
    };
}

impl<Request: Serialize + DeserializeOwned, Reply: Serialize + DeserializeOwned> Worker<Request, Reply> {
    /// Dropping the future ends the work.
    pub async fn run(&self, request: &Request, bytes: &[u8], limits: Limits) -> Result<(Reply, Vec<u8>), Failure> {
        match tokio::time::timeout(limits.time, self.run_child(request, bytes, limits)).await {
            Ok(Ok(output)) if output.status.success() => read_reply(output.stdout),
            Ok(Ok(output)) => Err(cause_of_death(&output, limits)),
            Ok(Err(error)) => Err(Failure::NotStarted(error)),
            Err(_) => Err(Failure::OutOfTime { seconds: limits.time.as_secs() }),
        }
    }

    async fn run_child(&self, request: &Request, bytes: &[u8], limits: Limits) -> io::Result<Output> {
        // Whatever can start a child thereby refers to the hook, so no linker leaves it out.
        std::hint::black_box(self.hook);
        // On Linux this name holds even after an upgrade has replaced the file.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut child = Command::new(program)
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| INHERITED.iter().any(|kept| name == kept)))
            .env(TRIGGER, self.name)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let mut input = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let header = serde_json::to_string(&(request, bytes.len(), limits))? + "\n";
        let send = async move {
            input.write_all(header.as_bytes()).await?;
            input.write_all(bytes).await
        };
        // If the child stops reading, the way that it ended says why.
        tokio::join!(send, child.wait_with_output()).1
    }

    #[doc(hidden)]
    pub fn take_over_if_asked(&self) {
        if std::env::var_os(TRIGGER).is_some_and(|name| name == self.name) {
            std::panic::set_hook(Box::new(|panic| eprintln!("{}", panic.payload_as_str().unwrap_or("panic"))));
            let served = std::panic::catch_unwind(|| self.serve().inspect_err(|error| eprintln!("{error}")));
            std::process::exit(i32::from(!matches!(served, Ok(Ok(())))));
        }
    }

    fn serve(&self) -> io::Result<()> {
        let (mut input, mut header) = (io::stdin().lock(), String::new());
        input.read_line(&mut header)?;
        let (request, length, limits): (Request, usize, Limits) = serde_json::from_str(&header)?;
        lower(Resource::Core, 0)?;
        // The parent keeps the time. This ends a child whose parent was killed.
        lower(Resource::Cpu, limits.time.as_secs() + 2)?;
        if cfg!(target_os = "linux") {
            lower(Resource::Data, limits.memory_bytes)?;
        }
        let mut bytes = vec![0; length];
        input.read_exact(&mut bytes)?;

        let (reply, bytes) = (self.work)(request, bytes);
        let mut output = io::stdout().lock();
        writeln!(output, "{}", serde_json::to_string(&reply)?)?;
        output.write_all(&bytes)?;
        output.flush()
    }
}

fn read_reply<Reply: DeserializeOwned>(mut bytes: Vec<u8>) -> Result<(Reply, Vec<u8>), Failure> {
    let end = bytes.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    let reply = serde_json::from_slice(&bytes[..end]).map_err(|error| Failure::Crashed(error.to_string()))?;
    bytes.drain(..end);
    Ok((reply, bytes))
}

fn cause_of_death(output: &Output, limits: Limits) -> Failure {
    let said = String::from_utf8_lossy(&output.stderr);
    if said.contains("memory allocation of") || said.contains("out of memory") {
        Failure::OutOfMemory { mebibytes: limits.memory_bytes >> 20 }
    } else if output.status.signal() == Some(libc::SIGSEGV) {
        Failure::OutOfStack
    } else {
        Failure::Crashed(said.lines().next().map_or(output.status.to_string(), |line| line.chars().take(200).collect()))
    }
}

fn lower(resource: Resource, limit: u64) -> io::Result<()> {
    let limit = Some(getrlimit(resource).current.map_or(limit, |current| current.min(limit)));
    Ok(setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}
