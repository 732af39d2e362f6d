//! Making a connection that the policy allows, directly or through the user's own proxy.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use hyper::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use sika_core::address::is_public;
use tokio::net::{TcpStream, lookup_host};
use tower_service::Service;

use super::policy::Verdict;
use super::{Network, Target};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one address may stay silent while there are others to try.
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(4);

pub enum Failure {
    NotListed,
    NotPublic,
    Unreachable(String),
}

pub struct Connection {
    pub stream: TcpStream,
    /// The HTTP proxy at the other end, which expects whole URLs. `None` if the target itself is.
    pub relay: Option<Intercept>,
}

/// A matcher that sends everything to the proxy at `url`, if that is one that can be used.
pub fn upstream(url: &str) -> Option<Matcher> {
    let matcher = Matcher::builder().all(url.to_owned()).build_strict().ok()?;
    let proxy = matcher.intercept(&Uri::from_static("https://example.com"))?;
    matches!(proxy.uri().scheme_str(), Some("http" | "socks5" | "socks5h")).then_some(matcher)
}

impl Network {
    /// Connects for a tunnel, or else for one plain HTTP request.
    pub(super) async fn dial(&self, target: &Target, tunnel: bool) -> Result<Connection, Failure> {
        let late = Failure::Unreachable(format!("no answer in {} s", CONNECT_TIMEOUT.as_secs()));
        tokio::time::timeout(CONNECT_TIMEOUT, self.connect(target, tunnel)).await.unwrap_or(Err(late))
    }

    async fn connect(&self, target: &Target, tunnel: bool) -> Result<Connection, Failure> {
        let verdict = self.policy.judge(target);
        // Before any look-up, since a name alone can carry data out.
        if verdict == Verdict::Refused {
            return Err(Failure::NotListed);
        }
        let scheme = if tunnel { "https" } else { "http" };
        let uri: Uri = format!("{scheme}://{}:{}", target.host, target.port).parse().map_err(unreachable)?;
        let proxy = self.upstream.intercept(&uri).filter(|_| !target.is_loopback());
        let addresses = match proxy {
            Some(_) if verdict == Verdict::Named => Vec::new(),
            // Behind a proxy, outside names often do not resolve. A name without a dot is no outside one.
            Some(_) if target.host.contains('.') => resolve(target).await.unwrap_or_default(),
            _ => resolve(target).await.map_err(unreachable)?,
        };
        if verdict == Verdict::IfPublic && !addresses.iter().all(|address| is_public(address.ip())) {
            return Err(Failure::NotPublic);
        }
        match proxy {
            Some(proxy) => through(proxy, uri, tunnel).await,
            // To the addresses that were checked: a second look-up could give others.
            None => Ok(Connection { stream: first_to_answer(&addresses).await.map_err(unreachable)?, relay: None }),
        }
    }
}

async fn resolve(target: &Target) -> io::Result<Vec<SocketAddr>> {
    let mut addresses: Vec<_> = lookup_host((target.bare_host(), target.port)).await?.collect();
    // IPv6 that is set up but leads nowhere is far more common than the reverse.
    addresses.sort_by_key(SocketAddr::is_ipv6);
    Ok(addresses)
}

async fn first_to_answer(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let (last, others) = addresses.split_last().ok_or(io::ErrorKind::HostUnreachable)?;
    for address in others {
        if let Ok(Ok(stream)) = tokio::time::timeout(ADDRESS_TIMEOUT, TcpStream::connect(address)).await {
            return Ok(stream);
        }
    }
    TcpStream::connect(last).await
}

async fn through(proxy: Intercept, uri: Uri, tunnel: bool) -> Result<Connection, Failure> {
    let (address, mut connector) = (proxy.uri().clone(), HttpConnector::new());
    connector.enforce_http(false);
    let failed = |cause: &dyn std::fmt::Display| unreachable(format!("through the proxy at {address}: {cause}"));
    let (stream, relay) = match address.scheme_str() {
        Some("http") if tunnel => {
            let mut tunnel = Tunnel::new(address.clone(), connector);
            if let Some(credentials) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(credentials.clone());
            }
            (tunnel.call(uri).await.map_err(|error| failed(&error))?, None)
        }
        Some("http") => (connector.call(address.clone()).await.map_err(|error| failed(&error))?, Some(proxy)),
        Some("socks5" | "socks5h") => {
            let mut socks = SocksV5::new(address.clone(), connector);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            (socks.call(uri).await.map_err(|error| failed(&error))?, None)
        }
        _ => return Err(failed(&"only http and socks5 proxies can be used; set sandbox.upstream_proxy to one")),
    };
    Ok(Connection { stream: stream.into_inner(), relay })
}

pub fn unreachable(cause: impl ToString) -> Failure {
    Failure::Unreachable(cause.to_string())
}
