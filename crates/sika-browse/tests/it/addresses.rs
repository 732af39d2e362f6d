//! The address rule, as a pure function and against listeners on loopback.

use std::io::Write;
use std::time::Duration;

use serde_json::json;
use sika_browse::header::HeaderMap;
use sika_browse::{AddressRule, Http, HttpError, Reply, Url};

use crate::site::{Site, reply};

const WAIT: Duration = Duration::from_secs(60);

fn allowing(hosts: &[String]) -> Http {
    Http::new(&serde_json::from_value(json!({"allow_private_hosts": hosts, "proxy": ""})).unwrap()).unwrap()
}

async fn get(http: &Http, url: impl AsRef<str>) -> Result<Reply, HttpError> {
    http.get(&url.as_ref().parse().unwrap(), HeaderMap::new(), WAIT).await
}

#[test]
fn the_list_names_hosts_ports_subdomains_and_networks() {
    let entries = ["Wiki.Corp", "*.lab.test", "localhost:8080", "10.1.0.0/16", "::1", "[fd00::1]:80", "内网.test"];
    let rule = AddressRule::new(&entries.map(String::from)).unwrap();
    let names = |host: &str| rule.names(&Url::parse(&format!("http://{host}/")).unwrap());
    for host in ["wiki.corp.:81", "a.b.lab.test", "localhost:8080", "10.1.2.3", "[::1]", "[fd00::1]", "内网.test"] {
        assert!(names(host), "{host}");
    }
    for host in ["mywiki.corp", "a.wiki.corp", "wiki.corp@other.test", "xlab.test", "localhost", "[fd00::1]:81"] {
        assert!(!names(host), "{host}");
    }
    assert!(rule.allows("::ffff:10.1.0.1".parse().unwrap()) && !rule.allows("10.2.0.1".parse().unwrap()));
    for entry in ["", "*", "http://wiki.corp", "wiki.corp/page", "10.0.0.0/33", "host:port"] {
        assert!(AddressRule::new(&[entry.into()]).unwrap_err().contains("allow_private_hosts"), "{entry}");
    }
}

#[tokio::test]
async fn no_spelling_of_a_private_address_is_reached() {
    let (site, http) = (Site::new(|_| reply(200, &[], "private")).await, allowing(&[]));
    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
        let url: Url = format!("http://{host}:{}/", site.port).parse().unwrap();
        assert!(matches!(get(&http, &url).await, Err(HttpError::Private(_))), "{host}");
        assert!(matches!(http.post(&url, HeaderMap::new(), vec![], WAIT).await, Err(HttpError::Private(_))));
        assert!(matches!(http.check(&url).await, Err(HttpError::Private(_))), "{host}");
    }
    assert!(site.asked().is_empty());
    let by_name = format!("http://localhost:{}/", site.port);
    assert_eq!(get(&allowing(&["127.0.0.0/8".into()]), by_name).await.unwrap().body, b"private");
}

#[tokio::test]
async fn every_redirect_is_checked() {
    let private = Site::new(|_| reply(200, &[], "private")).await;
    let port = private.port;
    let named = Site::new(move |asked| match asked.uri.path() {
        "/address" => reply(302, &[("location", &format!("http://127.0.0.1:{port}/"))], ""),
        "/name" => reply(307, &[("location", &format!("http://localhost:{port}/"))], ""),
        "/scheme" => reply(301, &[("location", &format!("ftp://127.0.0.1:{port}/"))], ""),
        "/loop" => reply(302, &[("location", "/loop")], ""),
        "/moved" => reply(308, &[("location", "here")], ""),
        _ => reply(200, &[], "here"),
    })
    .await;
    let http = allowing(&[named.host()]);
    assert_eq!(get(&http, named.url("/moved")).await.unwrap().url, named.url("/here"));
    assert_eq!(get(&http, named.url("/address")).await.unwrap_err(), HttpError::Private("127.0.0.1".into()));
    assert_eq!(get(&http, named.url("/name")).await.unwrap_err(), HttpError::Private("localhost".into()));
    assert_eq!(get(&http, named.url("/scheme")).await.unwrap_err(), HttpError::Scheme("ftp".into()));
    assert!(matches!(get(&http, named.url("/loop")).await, Err(HttpError::Redirects(_))));
    assert!(private.asked().is_empty());

    assert_eq!(http.post(&named.url("/moved"), HeaderMap::new(), b"hook".into(), WAIT).await.unwrap().status, 308);
    let last = named.asked().pop().unwrap();
    assert_eq!((last.method.as_str(), last.body.as_str()), ("POST", "hook"));
}

#[tokio::test]
async fn a_proxy_is_not_asked_for_private_addresses() {
    let (proxy, private) = (Site::new(|_| reply(200, &[], "")).await, Site::new(|_| reply(200, &[], "")).await);
    let http = Http::new(&serde_json::from_value(json!({"proxy": proxy.url("").as_str()})).unwrap()).unwrap();
    for host in ["127.0.0.1", "localhost"] {
        assert!(matches!(get(&http, format!("http://{host}:{}/", private.port)).await, Err(HttpError::Private(_))));
    }
    assert!(proxy.asked().is_empty() && private.asked().is_empty());
}

#[tokio::test]
async fn bodies_are_unzipped_up_to_the_limit() {
    let site = Site::new(|asked| {
        let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        zipped.write_all(&vec![b'a'; asked.uri.path()[1..].parse().unwrap()]).unwrap();
        reply(200, &[("content-encoding", "gzip")], zipped.finish().unwrap())
    })
    .await;
    let http = allowing(&[site.host()]);
    assert_eq!(get(&http, site.url("/3")).await.unwrap().body, b"aaa");
    assert_eq!(site.asked()[0].headers["accept-encoding"], "gzip");
    assert!(get(&http, site.url("/52428801")).await.unwrap_err().to_string().contains("limit of 50 MiB"));
}
