//! The mirrors and certificates that the user has set up for package managers.
//!
//! Their config files also hold tokens, so none is shown to a sandbox. A few settings are read from
//! them and passed on as variables, with any password taken out.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Target;

/// Variables that hold the URLs of indexes.
const INDEXES: &str = "GOPROXY GOSUMDB NPM_CONFIG_REGISTRY PIP_EXTRA_INDEX_URL PIP_INDEX_URL UV_DEFAULT_INDEX
    UV_EXTRA_INDEX_URL UV_INDEX UV_INDEX_URL YARN_REGISTRY";

/// Variables that name a file or folder of certificates.
const CERTIFICATES: &str = "CARGO_HTTP_CAINFO CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS NPM_CONFIG_CAFILE
    PIP_CERT REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE";

const OTHERS: &str = "NPM_CONFIG_STRICT_SSL PIP_DEFAULT_TIMEOUT PIP_TIMEOUT PIP_TRUSTED_HOST UV_INSECURE_HOST";

/// For each tool, the prefix of its variables, the variable that names one more config file, and its
/// usual files. Later ones win.
const FILES: &[(&str, &str, &[&str])] = &[
    (
        "PIP_",
        "PIP_CONFIG_FILE",
        &[
            "/etc/xdg/pip/pip.conf",
            "/etc/pip.conf",
            ".pip/pip.conf",
            "Library/Application Support/pip/pip.conf",
            ".config/pip/pip.conf",
        ],
    ),
    (
        "NPM_CONFIG_",
        "NPM_CONFIG_USERCONFIG",
        &["/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "/opt/homebrew/etc/npmrc", ".npmrc"],
    ),
    ("", "GOENV", &["Library/Application Support/go/env", ".config/go/env"]),
];

/// Mirrors that send downloads to a second host.
const DOWNLOAD_HOSTS: &[(&str, &str)] =
    &[("registry.npmmirror.com", "cdn.npmmirror.com"), ("pypi.tuna.tsinghua.edu.cn", "mirrors.tuna.tsinghua.edu.cn")];

type Variables = BTreeMap<String, String>;

pub struct Mirrors {
    pub environment: Variables,
}

impl Mirrors {
    pub fn find(variables: &Variables, home: &Path, read: impl Fn(&Path) -> Option<String>) -> Self {
        let variables: Variables = variables.iter().map(|(name, value)| (spelled(name), value.clone())).collect();
        let mut found = Variables::new();
        for (prefix, extra, usual) in FILES {
            let files = usual.iter().copied().chain(variables.get(*extra).map(String::as_str));
            for text in files.filter_map(|file| read(&home.join(file))) {
                found.extend(settings(&text).into_iter().map(|(key, value)| (spelled(&[prefix, key].concat()), value)));
            }
        }
        found.extend(variables);
        found.retain(|name, value| {
            (is_index(name) || lists(CERTIFICATES, name) || lists(OTHERS, name)) && !value.contains('\0')
        });
        for (name, value) in &mut found {
            *value = match value.strip_prefix("~/") {
                Some(rest) => home.join(rest).to_string_lossy().into_owned(),
                None if is_index(name) => without_passwords(value),
                None => value.clone(),
            };
        }
        Self { environment: found }
    }

    /// Makes the paths of certificates canonical, and forgets those that do not exist.
    pub fn locate_certificates(&mut self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for name in CERTIFICATES.split_whitespace() {
            let real = self.environment.remove(name).and_then(|path| Path::new(&path).canonicalize().ok());
            // Any other folder may hold keys too.
            if let Some(real) = real.filter(|real| real.is_file() || real.ends_with("ssl/certs")) {
                self.environment.insert(name.into(), real.to_string_lossy().into_owned());
                paths.push(real);
            }
        }
        paths
    }

    /// The hosts of these mirrors, and of any that `configured` variables name.
    pub fn targets(&self, configured: &Variables) -> Vec<Target> {
        let indexes = self.environment.iter().chain(configured).filter(|(name, _)| is_index(&spelled(name)));
        let urls = indexes.flat_map(|(_, value)| value.split(is_separator));
        // uv allows `name=URL`.
        let urls =
            urls.filter_map(|word| word.split('=').find(|part| part.starts_with("http") && part.contains("://")));
        let mut targets: Vec<Target> = urls.filter_map(|url| Target::of(&url.parse().ok()?)).collect();
        for (mirror, downloads) in DOWNLOAD_HOSTS {
            if targets.iter().any(|target| target.host == *mirror) {
                targets.push(Target { host: (*downloads).into(), port: 443 });
            }
        }
        targets
    }
}

fn lists(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|listed| listed == name)
}

fn is_index(name: &str) -> bool {
    lists(INDEXES, name) || name.starts_with("NPM_CONFIG_@") && name.ends_with(":REGISTRY")
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || matches!(character, ',' | '|')
}

/// One spelling for `index-url` and `INDEX_URL`. npm reads a scope's dash back from the underscore.
fn spelled(name: &str) -> String {
    name.to_ascii_uppercase().replace('-', "_")
}

/// The settings of an INI file that bear on installing. An indented line continues the one above.
fn settings(text: &str) -> Vec<(&str, String)> {
    let (mut found, mut wanted) = (Vec::<(&str, String)>::new(), true);
    for line in text.trim_start_matches('\u{feff}').lines() {
        let trimmed = line.trim();
        let is_key = |key: &&str| !key.contains("://");
        let pair = ["=", ": "].iter().find_map(|sign| trimmed.split_once(sign).filter(|(key, _)| is_key(key)));
        match (pair, found.last_mut()) {
            _ if trimmed.starts_with('[') => wanted = matches!(trimmed, "[global]" | "[install]"),
            _ if !wanted || trimmed.is_empty() || trimmed.starts_with(['#', ';']) => {}
            (Some((key, value)), _) => found.push((key.trim(), value.trim().trim_matches(['"', '\'']).into())),
            (None, Some((_, value))) if line.starts_with([' ', '\t']) => {
                *value = format!("{value} {trimmed}").trim().into();
            }
            (None, _) => {}
        }
    }
    found
}

fn without_passwords(urls: &str) -> String {
    let parts = urls.split_inclusive("://").enumerate().map(|(index, part)| {
        let authority = part.split(|character: char| character == '/' || character.is_whitespace()).next();
        &part[authority.filter(|_| index > 0).and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1)..]
    });
    parts.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables(pairs: &[(&str, &str)]) -> Variables {
        pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
    }

    #[test]
    fn mirrors_are_passed_on_and_secrets_are_not() {
        let read = |path: &Path| match path.to_str()? {
            "/etc/pip.conf" => Some("[global]\nindex-url = https://old.test/simple\ncert: ~/ca.pem".into()),
            "/home/u/.config/pip/pip.conf" => Some(
                "\u{feff}[global]\r\n# note\r\nindex_url=https://me:p@ss@pip.test/simple\r\nextra-index-url =\r\n  \
                 http://a.test:81/?x=1\r\n  https://token@b.test\r\n[search]\r\nindex-url = https://search.test"
                    .into(),
            ),
            "/home/u/.npmrc" => Some(
                "registry=\"https://registry.npmmirror.com\"\n@my-team:registry=https://team.test/\n\
                 //team.test/:_authToken=secret"
                    .into(),
            ),
            _ => None,
        };
        let set =
            variables(&[("GOPROXY", "https://go.test,direct"), ("npm_config__auth", "secret"), ("KEY", "secret")]);
        let mirrors = Mirrors::find(&set, Path::new("/home/u"), read);
        let expected = variables(&[
            ("GOPROXY", "https://go.test,direct"),
            ("NPM_CONFIG_@MY_TEAM:REGISTRY", "https://team.test/"),
            ("NPM_CONFIG_REGISTRY", "https://registry.npmmirror.com"),
            ("PIP_CERT", "/home/u/ca.pem"),
            ("PIP_EXTRA_INDEX_URL", "http://a.test:81/?x=1 https://b.test"),
            ("PIP_INDEX_URL", "https://pip.test/simple"),
        ]);
        assert_eq!(mirrors.environment, expected);

        let configured = variables(&[("UV_INDEX", "own=https://me:pw@uv.test/"), ("API", "https://api.test")]);
        let hosts: Vec<String> = mirrors.targets(&configured).iter().map(Target::to_string).collect();
        let expected = "go.test team.test registry.npmmirror.com a.test:81 b.test pip.test uv.test cdn.npmmirror.com";
        assert_eq!(hosts.join(" "), expected);
    }
}
