//! `sandbox.network`: which hosts commands may reach.
//!
//! A host that is named in full may have any address, since mirrors often have private ones. One
//! that is allowed only by a wildcard or by `public` must have a public address.

use std::fmt;
use std::net::IpAddr;

use hyper::Uri;
use hyper::http::uri::Authority;
use serde::Deserialize;

const REGISTRIES: &str = "pypi.org files.pythonhosted.org registry.npmjs.org registry.yarnpkg.com index.crates.io
    static.crates.io proxy.golang.org sum.golang.org rubygems.org index.rubygems.org conda.anaconda.org
    repo.anaconda.com extensions.duckdb.org";

const WEB_PORTS: [u16; 2] = [80, 443];
pub const MAX_LOCAL_SERVICES: usize = 32;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Written")]
pub struct NetworkPolicy(Vec<Rule>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "none, registries, public, a host, or a list of these")]
enum Written {
    One(String),
    Many(Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
enum Rule {
    Registries,
    Public,
    /// A name that starts with `*.` stands for its subdomains. No port means the web's two.
    Host(String, Option<u16>),
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum Verdict {
    Refused,
    IfPublic,
    Named,
}

/// Where a connection is to go. The host is in lower case, and an IPv6 address is in brackets.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub host: String,
    pub port: u16,
}

impl Target {
    pub fn of(uri: &Uri) -> Option<Self> {
        let usual_port = if uri.scheme_str() == Some("http") { 80 } else { 443 };
        Some(Self { host: plain(uri.host()?), port: uri.port_u16().unwrap_or(usual_port) })
    }

    /// The host as a resolver takes it.
    pub fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.bare_host().parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }
}

fn plain(host: &str) -> String {
    host.trim_end_matches('.').to_ascii_lowercase()
}

/// As it would be written in the policy.
impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        Rule::Host(self.host.clone(), Some(self.port).filter(|port| !WEB_PORTS.contains(port))).fmt(out)
    }
}

impl Default for NetworkPolicy {
    fn default() -> Self {
        Self(vec![Rule::Registries])
    }
}

impl TryFrom<Written> for NetworkPolicy {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        match written {
            Written::One(entries) => Self::new(entries.split(',')),
            Written::Many(entries) => Self::new(entries.iter().map(String::as_str)),
        }
    }
}

impl NetworkPolicy {
    /// Each entry is `none`, `registries`, `public`, `host`, `host:port` or `*.domain`.
    pub fn new<'a>(entries: impl IntoIterator<Item = &'a str>) -> Result<Self, String> {
        let entries: Vec<&str> = entries.into_iter().map(str::trim).collect();
        if entries == ["none"] {
            return Ok(Self(Vec::new()));
        }
        let policy = Self(entries.into_iter().map(Rule::parse).collect::<Result<_, _>>()?);
        if policy.local_services().len() > MAX_LOCAL_SERVICES {
            return Err(format!("more than {MAX_LOCAL_SERVICES} ports of localhost are named; name fewer"));
        }
        Ok(policy)
    }

    /// What commands can reach, in words for the model.
    pub fn reach(&self) -> String {
        let words = self.0.iter().map(|rule| match rule {
            Rule::Registries => "package registries (pip, npm)".into(),
            Rule::Public => "the public internet".into(),
            host => host.to_string(),
        });
        match words.collect::<Vec<String>>().join(", ") {
            none if none.is_empty() => "no network".into(),
            some => format!("HTTP(S) only to {some}"),
        }
    }

    /// Names the package registries and the user's `mirrors`, if the policy takes them in.
    pub(super) fn with_registries(&self, mirrors: Vec<Target>) -> Self {
        let mut rules = self.0.clone();
        if rules.contains(&Rule::Registries) || rules.contains(&Rule::Public) {
            rules.extend(REGISTRIES.split_whitespace().map(|host| Rule::Host(host.into(), None)));
            rules.extend(mirrors.into_iter().map(|mirror| Rule::Host(mirror.host, Some(mirror.port))));
        }
        Self(rules)
    }

    pub(super) fn and(&self, more: &Self) -> Self {
        Self([self.0.clone(), more.with_registries(Vec::new()).0].concat())
    }

    pub(super) fn judge(&self, target: &Target) -> Verdict {
        self.0.iter().map(|rule| rule.judge(target)).max().unwrap_or(Verdict::Refused)
    }

    pub(super) fn local_services(&self) -> Vec<Target> {
        let hosts = self.0.iter().filter_map(|rule| match rule {
            Rule::Host(host, port) => Some(ports(*port).into_iter().map(|port| Target { host: host.clone(), port })),
            _ => None,
        });
        let mut services: Vec<Target> = hosts.flatten().filter(Target::is_loopback).collect();
        services.sort_by_key(|service| service.port);
        services.dedup_by_key(|service| service.port);
        services
    }
}

fn ports(port: Option<u16>) -> Vec<u16> {
    port.map_or(WEB_PORTS.into(), |port| vec![port])
}

impl Rule {
    fn parse(entry: &str) -> Result<Self, String> {
        let host = || {
            let name = entry.strip_prefix("*.").unwrap_or(entry);
            let authority: Authority = name.parse().ok().filter(|_| !name.contains(['*', '@']))?;
            let (host, port) = (authority.host(), authority.port_u16());
            let is_whole = !host.is_empty() && port != Some(0) && (port.is_some() || host == name);
            is_whole.then(|| Self::Host(plain(&entry[..entry.len() - name.len() + host.len()]), port))
        };
        match entry {
            "registries" => Ok(Self::Registries),
            "public" => Ok(Self::Public),
            "none" => Err("`none` cannot stand in a list with others; remove it or them".into()),
            _ => host().ok_or_else(|| {
                format!("{entry:?} is not a host; write it as example.com, *.example.com or 10.0.0.5:8080")
            }),
        }
    }

    fn judge(&self, target: &Target) -> Verdict {
        match self {
            Self::Public => Verdict::IfPublic,
            Self::Host(host, port) if ports(*port).contains(&target.port) => match host.strip_prefix('*') {
                Some(domain) if target.host.ends_with(domain) => Verdict::IfPublic,
                None if *host == target.host => Verdict::Named,
                _ => Verdict::Refused,
            },
            _ => Verdict::Refused,
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Registries => out.write_str("registries"),
            Self::Public => out.write_str("public"),
            Self::Host(host, None) => out.write_str(host),
            Self::Host(host, Some(port)) => write!(out, "{host}:{port}"),
        }
    }
}

impl fmt::Display for NetworkPolicy {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let rules: Vec<String> = self.0.iter().map(Rule::to_string).collect();
        out.write_str(&if rules.is_empty() { "none".into() } else { rules.join(", ") })
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    fn judge(entries: &str, url: &str) -> Verdict {
        let target = |url: &str| Target::of(&url.parse().unwrap()).unwrap();
        let policy = NetworkPolicy::new(entries.split(' ')).unwrap();
        policy.with_registries(vec![target("http://mirror.test:3141/simple")]).judge(&target(url))
    }

    #[test]
    fn a_host_is_allowed_only_as_it_is_named() {
        for (entries, url, verdict) in [
            ("registries", "pypi.org:443", Named),
            ("registries", "http://PyPI.org./simple", Named),
            ("registries", "mirror.test:3141", Named),
            ("registries", "mirror.test:443", Refused),
            ("registries", "pypi.org:22", Refused),
            ("registries", "upload.pypi.org:443", Refused),
            ("registries", "pypi.org.example.com:443", Refused),
            ("registries", "http://pypi.org@example.com/", Refused),
            ("none", "pypi.org:443", Refused),
            ("example.com", "pypi.org:443", Refused),
            ("registries Example.com", "example.com:443", Named),
            ("*.example.com", "a.b.example.com:443", IfPublic),
            ("*.example.com", "badexample.com:443", Refused),
            ("*.example.com", "example.com:443", Refused),
            ("public", "example.com:8443", IfPublic),
            ("public", "mirror.test:3141", Named),
            ("public [::1]:81", "[::1]:81", Named),
        ] {
            assert_eq!(judge(entries, url), verdict, "{entries}: {url}");
        }
    }

    #[test]
    fn an_entry_that_is_no_host_is_refused() {
        for entry in ["", "*", "*.", "a.*", "https://example.com", "a.test/b", "a:port", "a:99999", "a:0", "u@a", "::1"]
        {
            assert!(NetworkPolicy::new([entry]).is_err_and(|error| error.contains("is not a host")), "{entry}");
        }
        assert!(NetworkPolicy::new(["none", "public"]).is_err());
    }
}
