//! A bare HTTP server, so that a test decides each chunk of an answer and how its body ends.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

#[derive(Clone, Debug)]
pub struct Request {
    /// Counts the server's connections.
    pub connection: usize,
    pub path: String,
    pub headers: HashMap<String, String>,
    pub raw: String,
    pub body: Value,
}

#[derive(Clone, Copy)]
pub enum End {
    Clean,
    Dropped,
    Never,
    /// Never, and these bytes keep coming.
    Repeating(&'static str),
}

#[derive(Clone)]
pub struct Answer {
    pub status: u16,
    pub headers: String,
    pub chunks: Vec<Vec<u8>>,
    pub end: End,
}

impl Answer {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, headers: String::new(), chunks: vec![body.to_string().into_bytes()], end: End::Clean }
    }

    pub fn chunks(chunks: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Self {
        Self { chunks: chunks.into_iter().map(Into::into).collect(), ..Self::new(200, "") }
    }

    pub fn events(events: impl IntoIterator<Item = impl std::fmt::Display>) -> Self {
        Self::chunks(events.into_iter().map(|event| format!("data: {event}\n\n")))
    }

    pub fn header(mut self, line: &str) -> Self {
        self.headers += &format!("{line}\r\n");
        self
    }

    pub fn ending(self, end: End) -> Self {
        Self { end, ..self }
    }
}

type Handler = Arc<dyn Fn(&Request) -> Answer + Send + Sync>;

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub async fn start(handler: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = server.requests.clone();
        let handler: Handler = Arc::new(move |request| {
            requests.lock().unwrap().push(request.clone());
            handler(request)
        });
        tokio::spawn(async move {
            for connection in 0.. {
                tokio::spawn(serve(listener.accept().await.unwrap().0, connection, handler.clone()));
            }
        });
        server
    }

    pub async fn always(answer: Answer) -> Self {
        Self::start(move |_| answer.clone()).await
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn last(&self) -> Request {
        self.requests().pop().unwrap()
    }
}

async fn serve(stream: TcpStream, connection: usize, handler: Handler) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut stream = BufReader::new(stream);
    let framed = |chunk: &[u8]| [format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat();
    loop {
        let answer = handler(&read(&mut stream, connection).await?);
        let head = format!("HTTP/1.1 {} X\r\nTransfer-Encoding: chunked\r\n{}\r\n", answer.status, answer.headers);
        let mut bytes = head.into_bytes();
        bytes.extend(answer.chunks.iter().filter(|chunk| !chunk.is_empty()).flat_map(|chunk| framed(chunk)));
        if let End::Clean = answer.end {
            bytes.extend(framed(b""));
        }
        stream.write_all(&bytes).await.ok()?;
        match answer.end {
            End::Clean | End::Never => {}
            End::Dropped => return None,
            End::Repeating(text) => loop {
                stream.write_all(&framed(text.as_bytes())).await.ok()?;
                tokio::task::yield_now().await;
            },
        }
    }
}

async fn read(stream: &mut BufReader<TcpStream>, connection: usize) -> Option<Request> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).await.ok().filter(|read| *read > 0)?;
    }
    let fields = head.lines().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> = fields.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body).await.ok()?;
    let (path, raw) = (head.split(' ').nth(1)?.to_owned(), String::from_utf8(body).unwrap());
    let body = if raw.is_empty() { Value::Null } else { raw.parse().unwrap() };
    Some(Request { connection, path, headers, raw, body })
}
