//! `sika serve`.

use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sika::{ApiKey, Harness, HarnessError};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};

use super::{Places, load};

/// Connections that may wait to be accepted.
const BACKLOG: u32 = 4096;

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    places: Places,
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The port to listen on; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 2026)]
    port: u16,
}

impl Serve {
    pub async fn run(self) -> Result<ExitCode> {
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let config = load(self.places.sources())?;
        raise_open_file_limit();
        // The port comes first: a server that cannot listen must not take up any run.
        let listener = self.listen().await?;
        let harness = Harness::builder(config).resume_every_thread().build().await?;
        let (config, address) = (harness.config(), listener.local_addr()?);

        let key_file = config.data_dir.join("api-key");
        let (key, key_source) = match config.env.get("SIKA_API_KEY").as_deref().and_then(ApiKey::new) {
            Some(key) => (key, "$SIKA_API_KEY".into()),
            None => {
                let key = ApiKey::stored_in(&key_file).with_context(|| format!("cannot use {}", key_file.display()))?;
                (key, format!("$(cat {})", key_file.display()))
            }
        };
        eprintln!("Sika is listening on http://{address}");
        config.file.iter().for_each(|file| eprintln!("  config: {}", file.display()));
        eprintln!("  data:   {}", config.data_dir.display());
        eprintln!("  try:    curl -X POST -H \"x-api-key: {key_source}\" http://{address}/api/threads");
        match harness.models().next() {
            Some(model) => eprintln!("  model:  {}", model.name),
            None => eprintln!("\n{}", HarnessError::NoModel),
        }

        let stop = async {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        };
        sika::serve(listener, harness, key, stop).await?;
        Ok(ExitCode::SUCCESS)
    }

    async fn listen(&self) -> Result<TcpListener> {
        let bind = async {
            let addresses = tokio::net::lookup_host((self.host.trim_matches(['[', ']']), self.port)).await?;
            let address = addresses.min_by_key(|address| address.is_ipv6()).ok_or(ErrorKind::AddrNotAvailable)?;
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        };
        bind.await.map_err(|error: std::io::Error| match error.kind() {
            ErrorKind::AddrInUse => {
                anyhow!("port {} is already in use. Stop what has it, or choose another with --port.", self.port)
            }
            _ => anyhow!("cannot listen on {}:{}: {error}. Check --host and --port.", self.host, self.port),
        })
    }
}

/// Each streaming run holds two sockets, and the usual soft limit is only 1,024.
fn raise_open_file_limit() {
    const WANTED: u64 = 65_536;
    let limit = getrlimit(Resource::Nofile);
    let current = limit.current.map(|current| current.max(limit.maximum.unwrap_or(WANTED).min(WANTED)));
    let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
}
