//! A scripted HTTP server on loopback, which can also pose as an HTTP or SOCKS proxy.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

#[derive(Clone)]
pub struct Request {
    /// How many requests came before it.
    pub number: usize,
    /// Through SOCKS, it starts with the host that the proxy was given.
    pub path: String,
    /// The first byte asked for.
    pub range: Option<usize>,
    /// Whether it came through a proxy tunnel.
    pub tunnelled: bool,
    pub authorization: Option<String>,
}

#[derive(Default)]
pub struct Reply {
    /// 0 hangs up without a word.
    pub status: u16,
    pub headers: Vec<String>,
    pub body: Vec<u8>,
    /// The wait before each tenth of the body.
    pub pace: Duration,
    /// Whether to stay silent afterwards, until the client hangs up.
    pub stalls: bool,
}

impl Reply {
    /// A reply without a length, which ends when the connection does.
    pub fn new(status: u16, body: &[u8]) -> Self {
        Self { status, body: body.to_vec(), ..Self::default() }
    }

    pub fn file(bytes: &[u8], from: Option<usize>) -> Self {
        let size = bytes.len();
        let reply = match from {
            None => Self::new(200, bytes),
            Some(from) => {
                Self::new(206, &bytes[from..]).header(&format!("Content-Range: bytes {from}-{}/{size}", size - 1))
            }
        };
        reply.header(&format!("Content-Length: {}", size - from.unwrap_or(0)))
    }

    pub fn header(mut self, line: &str) -> Self {
        self.headers.push(line.to_owned());
        self
    }

    pub fn cut_after(mut self, bytes: usize) -> Self {
        self.body.truncate(bytes);
        self
    }

    fn send(&self, mut stream: &TcpStream) -> io::Result<()> {
        if self.status != 0 {
            let headers: String = self.headers.iter().flat_map(|line| [line, "\r\n"]).collect();
            stream.write_all(format!("HTTP/1.1 {} -\r\nConnection: close\r\n{headers}\r\n", self.status).as_bytes())?;
        }
        for piece in self.body.chunks(self.body.len() / 10 + 1) {
            thread::sleep(self.pace);
            stream.write_all(piece)?;
        }
        if self.stalls {
            io::copy(&mut stream, &mut io::sink())?;
        }
        Ok(())
    }
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = Arc::clone(&server.requests);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Ok(request) = read_request(&stream, requests.lock().unwrap().len()) else { continue };
                requests.lock().unwrap().push(request.clone());
                let reply = answer(&request);
                thread::spawn(move || reply.send(&stream));
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(mut stream: &TcpStream, number: usize) -> io::Result<Request> {
    let mut first_byte = [0];
    stream.peek(&mut first_byte)?;
    if first_byte == [5] {
        let host = accept_socks(stream)?;
        let request = read_request(stream, number)?;
        return Ok(Request { tunnelled: true, path: host + &request.path, ..request });
    }
    let head: Vec<_> =
        BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let first = head.first().ok_or(io::ErrorKind::UnexpectedEof)?;
    if first.starts_with("CONNECT ") {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        return Ok(Request { tunnelled: true, ..read_request(stream, number)? });
    }
    let range = head.iter().find_map(|line| line.strip_prefix("range: bytes=")?.strip_suffix('-')?.parse().ok());
    let authorization = head.iter().find_map(|line| line.strip_prefix("authorization: ")).map(str::to_owned);
    Ok(Request { number, authorization, path: first.split(' ').nth(1).unwrap().to_owned(), range, tunnelled: false })
}

/// Answers a SOCKS5 handshake that gives a host by its name, and returns that name.
fn accept_socks(mut stream: &TcpStream) -> io::Result<String> {
    let read = |mut stream: &TcpStream, count: u8| {
        let mut bytes = vec![0; count.into()];
        stream.read_exact(&mut bytes).map(|()| bytes)
    };
    read(stream, read(stream, 2)?[1])?;
    stream.write_all(&[5, 0])?;
    let [5, 1, 0, 3, length] = read(stream, 5)?[..] else { return Err(io::ErrorKind::InvalidData.into()) };
    let host = read(stream, length)?;
    read(stream, 2)?;
    stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(String::from_utf8_lossy(&host).into_owned())
}
