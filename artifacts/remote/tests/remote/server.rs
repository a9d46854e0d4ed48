//! An HTTP server on loopback that answers as a test tells it to, and keeps each request.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

/// Ends an answer after which the connection stays open and silent.
const STALL: &[u8] = b"(stall)";

#[derive(Clone, Debug)]
pub struct Request {
    /// How many came before it.
    pub number: usize,
    pub method: String,
    /// With the query.
    pub path: String,
    headers: BTreeMap<String, String>,
    pub body: String,
}

impl Request {
    pub fn read(stream: &TcpStream, number: usize) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let lines: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let mut words = lines.first()?.split(' ').map(str::to_owned);
        let (method, path) = (words.next()?, words.next()?);
        let headers = lines.iter().filter_map(|line| line.split_once(": "));
        let headers: BTreeMap<_, _> =
            headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
        reader.read_exact(&mut body).ok()?;
        Some(Self { number, method, path, headers, body: String::from_utf8_lossy(&body).into() })
    }

    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

pub struct Server {
    port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// `answer` gives the bytes to send, after which the connection is closed.
    pub fn start(answer: impl Fn(&Request) -> Vec<u8> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            let mut stalled = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let number = requests.lock().unwrap().len();
                let Some(request) = Request::read(&stream, number) else { continue };
                requests.lock().unwrap().push(request.clone());
                let answer = answer(&request);
                let _ = stream.write_all(answer.strip_suffix(STALL).unwrap_or(&answer));
                if answer.ends_with(STALL) {
                    stalled.push(stream);
                }
            }
        });
        server
    }

    pub fn address(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// This server's address in a spelling that Arbiter treats as another machine's.
    pub fn foreign_address(&self, path: &str) -> String {
        format!("http://[::ffff:127.0.0.1]:{}{path}", self.port)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

/// A server with one file, and what replaces that.
pub fn changing(first: &'static [u8]) -> (Server, impl Fn(&'static [u8])) {
    let file = Arc::new(Mutex::new(first));
    let served = file.clone();
    let server = Server::start(move |_| reply(200, &[], &served.lock().unwrap()));
    (server, move |bytes| *file.lock().unwrap() = bytes)
}

pub fn reply(status: u16, headers: &[(&str, &str)], body: &[u8]) -> Vec<u8> {
    let headers: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status} -\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n"
    );
    [head.as_bytes(), body].concat()
}

/// A reply whose connection breaks before its last `bytes`.
pub fn cut(mut reply: Vec<u8>, bytes: usize) -> Vec<u8> {
    reply.truncate(reply.len() - bytes);
    reply
}

/// The start of a reply that never goes on.
pub fn stall(start: Vec<u8>) -> Vec<u8> {
    [&start, STALL].concat()
}

/// An address at which nothing listens. The connection keeps anyone else from taking its port.
pub fn closed_address(path: &str) -> (String, (TcpListener, TcpStream)) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (format!("http://{}{path}", stream.local_addr().unwrap()), (listener, stream))
}
