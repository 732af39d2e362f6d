//! The local Linux sandbox, as the server sees it: starting one and handing it commands.
//!
//! The server re-runs its own executable (see [`init`]) and keeps one socket to it. The sandbox
//! lives exactly as long as that socket is open, so it ends however the server does.

mod host;
mod init;
mod process;
mod protocol;
mod toolchains;

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Stdio;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::{TcpListener, UnixStream};
use tokio::task::JoinSet;

use crate::backend::{self, Backend, Spec};
use crate::config::HOME;
use crate::network::Target;
use crate::{FileError, SandboxConfig, SandboxError, USER_DATA};
use host::HostView;
use process::Process;
use protocol::{Bind, Failure, Plan, Ready};

/// Where commands find the proxy, on the sandbox's own loopback.
const PROXY_PORT: u16 = 23128;

/// How long a sandbox may take to come up, or to begin a command.
const START_TIMEOUT: Duration = Duration::from_secs(30);

/// The ways to isolate commands on this host, the strongest first.
pub fn backends(config: &SandboxConfig) -> Vec<Arc<dyn Backend>> {
    vec![Arc::new(Local { config: config.clone().into(), host: Arc::default() })]
}

#[derive(Clone)]
struct Local {
    config: Arc<SandboxConfig>,
    host: Arc<OnceLock<HostView>>,
}

struct Sandbox {
    control: UnixStream,
    description: String,
    _connections: JoinSet<()>,
}

#[async_trait]
impl Backend for Local {
    async fn start(&self, spec: Spec) -> Result<Box<dyn backend::Sandbox>, SandboxError> {
        let (this, proxy) = (self.clone(), spec.proxy.clone());
        let mut services = proxy.network.local_services();
        services.retain(|service| service.port != PROXY_PORT);
        let ports = services.iter().map(|service| service.port).chain([PROXY_PORT]).collect();
        let plan = tokio::task::spawn_blocking(move || this.plan(&spec, ports)).await.map_err(io::Error::other)??;
        let (control, ready, listeners) = in_time(launch(&plan)).await?;
        let description = ready.map_err(|failure| match failure {
            Failure::Barred(cause) => SandboxError::Unavailable(format!("{cause}. {}", host::mend())),
            Failure::Other(cause) => io::Error::other(cause).into(),
        })?;
        let mut connections = JoinSet::new();
        let services = services.into_iter().map(Some).chain([None::<Target>]);
        for (listener, service) in listeners.into_iter().map(std::net::TcpListener::from).zip(services) {
            listener.set_nonblocking(true)?;
            let (listener, proxy) = (TcpListener::from_std(listener)?, proxy.clone());
            connections.spawn(async move { proxy.serve(|| async { Ok(listener.accept().await?.0) }, service).await });
        }
        Ok(Box::new(Sandbox { control, description, _connections: connections }))
    }
}

impl Local {
    fn plan(&self, spec: &Spec, ports: Vec<u16>) -> Result<Plan, SandboxError> {
        let (config, files) = (&self.config, &spec.files);
        files.create_folders()?;
        std::fs::create_dir_all(files.home()).map_err(|error| FileError::from_io(HOME, error))?;
        let host = self.host.get_or_init(|| HostView::discover(&config.environment, &spec.proxy.network));

        let bind = |source, target, read_only| Bind { source, target, read_only };
        let mut binds = vec![bind(files.user_data(), USER_DATA.into(), false), bind(files.home(), HOME.into(), false)];
        binds.extend(spec.mounts.iter().map(|m| bind(m.host_path.clone(), m.container_path.clone(), m.read_only)));
        let (shared, masks) = host.binds_and_masks(&spec.hidden, &binds);
        binds.extend(shared);
        Ok(Plan {
            binds,
            masks,
            links: host.links.clone(),
            texts: host.texts.clone(),
            environment: environment(host, HOME, PROXY_PORT),
            ports,
            memory_mb: config.memory_limit_mb,
            processes: config.process_limit,
        })
    }
}

fn environment(host: &HostView, home: &str, proxy_port: u16) -> BTreeMap<String, String> {
    // Installers cannot write beside the host's programs, so theirs go in the home folder.
    let mut all =
        BTreeMap::from([("HOME".into(), home.into()), ("NPM_CONFIG_PREFIX".into(), format!("{home}/.local"))]);
    all.extend(host.environment.clone());
    all.entry("PATH".into()).and_modify(|path| *path = format!("{home}/.local/bin:{path}"));
    let (proxy, direct) = (format!("http://127.0.0.1:{proxy_port}"), "localhost,127.0.0.1,::1,0.0.0.0,sandbox");
    for (name, value) in [("http_proxy", &*proxy), ("https_proxy", &proxy), ("no_proxy", direct)] {
        all.extend([(name.into(), value.into()), (name.to_uppercase(), value.into())]);
    }
    all
}

async fn launch(plan: &Plan) -> io::Result<(UnixStream, Ready, Vec<OwnedFd>)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    // This path names the running executable even after an upgrade has replaced the file.
    let mut keeper = tokio::process::Command::new("/proc/self/exe")
        .arg0("sika-sandbox")
        .arg("--sandbox-init")
        .env_clear()
        .env(init::trigger(), "1")
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        // A signal to the server's group, such as Ctrl-C, is for the server to act on.
        .process_group(0)
        .spawn()?;
    tokio::spawn(async move { keeper.wait().await });

    ours.set_nonblocking(true)?;
    let mut control = UnixStream::from_std(ours)?;
    control.write_all(&protocol::line(plan)?).await?;
    let (reply, listeners) = control.async_io(Interest::READABLE, || protocol::receive(control.as_fd())).await?;
    let ready = serde_json::from_slice(&reply).map_err(|_| io::Error::other("its init exited without a word"))?;
    Ok((control, ready, listeners))
}

async fn in_time<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let late = |_| io::Error::other(format!("no answer in {} s; the host may be overloaded", START_TIMEOUT.as_secs()));
    tokio::time::timeout(START_TIMEOUT, work).await.map_err(late)?
}

#[async_trait]
impl backend::Sandbox for Sandbox {
    async fn exec(&self, script: &str, with_input: bool) -> Result<Box<dyn backend::Process>, SandboxError> {
        let (mut process, request) = Process::prepare(script, with_input)?;
        let begin = async {
            self.control.async_io(Interest::WRITABLE, || request.send(self.control.as_fd())).await?;
            drop(request);
            process.begun().await
        };
        in_time(begin).await?;
        Ok(Box::new(process))
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn end(&self) {
        rustix::net::shutdown(&self.control, rustix::net::Shutdown::Both).ok();
    }
}
