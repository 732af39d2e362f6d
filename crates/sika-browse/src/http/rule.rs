//! The address rule: public addresses, and the private ones that the config names.

use std::net::IpAddr;

use ipnet::IpNet;
use sika_core::address::is_public;
use url::{Host, Url};

#[derive(Clone, Debug, Default)]
pub struct AddressRule {
    networks: Vec<IpNet>,
    hosts: Vec<NamedHost>,
}

#[derive(Clone, Debug)]
struct NamedHost {
    host: String,
    /// Written `*.host`.
    subdomains: bool,
    port: Option<u16>,
}

impl AddressRule {
    /// Each entry is an address, a network, or a name with an optional `*.` and an optional port.
    pub fn new(allowed: &[String]) -> Result<Self, String> {
        let mut rule = Self::default();
        for entry in allowed.iter().map(|entry| entry.trim()) {
            match entry.parse().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
                Ok(network) => rule.networks.push(network),
                Err(_) => rule.hosts.push(NamedHost::parse(entry).ok_or_else(|| {
                    format!(
                        "`web.allow_private_hosts` has `{entry}`; write a host such as wiki.corp, *.corp, \
                         localhost:8080, 10.0.0.5 or 10.0.0.0/8"
                    )
                })?),
            }
        }
        Ok(rule)
    }

    pub fn allows(&self, address: IpAddr) -> bool {
        is_public(address) || self.lists(address)
    }

    /// Whether the config names the URL's host, which may then lead to any address.
    pub fn names(&self, url: &Url) -> bool {
        literal_address(url).is_some_and(|address| self.lists(address))
            || self.hosts.iter().any(|named| named.matches(url))
    }

    fn lists(&self, address: IpAddr) -> bool {
        self.networks.iter().any(|network| network.contains(&address.to_canonical()))
    }
}

impl NamedHost {
    fn parse(entry: &str) -> Option<Self> {
        let (subdomains, entry) = entry.strip_prefix("*.").map_or((false, entry), |rest| (true, rest));
        let (host, port) = match entry.rsplit_once(':') {
            Some((host, port)) if !entry.ends_with(']') => (host, Some(port.parse().ok()?)),
            _ => (entry, None),
        };
        let host = Host::parse(host).ok()?.to_string().trim_end_matches('.').to_owned();
        (!host.contains('*')).then_some(Self { host, subdomains, port })
    }

    fn matches(&self, url: &Url) -> bool {
        let prefix = host_name(url).strip_suffix(&self.host);
        prefix.is_some_and(|prefix| if self.subdomains { prefix.ends_with('.') } else { prefix.is_empty() })
            && self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
    }
}

pub(crate) fn host_name(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}

pub(super) fn literal_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

/// Whether the host's spelling alone shows that it is not on the public internet.
pub(super) fn looks_private(url: &Url) -> bool {
    match literal_address(url) {
        Some(address) => !is_public(address),
        None => host_name(url).rsplit_once('.').is_none_or(|(_, last)| {
            matches!(last, "localhost" | "localdomain" | "local" | "internal" | "lan" | "corp" | "home" | "arpa")
        }),
    }
}
