//! A web server on loopback that answers with a function and remembers what it was asked.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::Value;
use sika_browse::Url;
use url::form_urlencoded;

#[derive(Clone, Debug)]
pub struct Asked {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
}

impl Asked {
    /// A field of the query, the form or the JSON body, as text. Empty if it is absent.
    pub fn field(&self, name: &str) -> String {
        let pairs = format!("{}&{}", self.uri.query().unwrap_or_default(), self.body);
        match &self.json()[name] {
            Value::Null => {
                form_urlencoded::parse(pairs.as_bytes()).find(|(key, _)| key == name).unwrap_or_default().1.into()
            }
            Value::String(text) => text.clone(),
            other => other.to_string(),
        }
    }

    pub fn number(&self, name: &str, default: usize) -> usize {
        self.field(name).parse().unwrap_or(default)
    }

    pub fn json(&self) -> Value {
        let is_json = self.header("content-type") == "application/json";
        if is_json { serde_json::from_str(&self.body).unwrap() } else { Value::Null }
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn route(&self) -> (&str, &str) {
        (self.method.as_str(), self.uri.path())
    }
}

pub struct Site {
    pub port: u16,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Site {
    pub async fn new(answer: impl Fn(&Asked) -> Response + Send + Sync + 'static) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let site = Self { port: listener.local_addr().unwrap().port(), asked: Arc::default() };
        let (answer, log) = (Arc::new(answer), site.asked.clone());
        let handler = async move |method, uri, headers, body| {
            let asked = Asked { method, uri, headers, body };
            log.lock().push(asked.clone());
            answer(&asked)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
        site
    }

    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self, path: &str) -> Url {
        format!("http://{}{path}", self.host()).parse().unwrap()
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().clone()
    }
}

pub fn reply(status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Response {
    let headers: HashMap<_, _> = headers.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
    (StatusCode::from_u16(status).unwrap(), HeaderMap::try_from(&headers).unwrap(), body.into()).into_response()
}

pub fn html(body: impl Into<String>) -> Response {
    reply(200, &[("content-type", "text/html; charset=utf-8")], body.into())
}
