//! Starts `sensevox serve` on a free port of loopback, and talks to it.

mod access;
mod adapters;
mod choice;
mod files;
mod formats;
mod limits;
mod realtime;
#[cfg(target_os = "linux")]
mod service;
mod socket;
mod warnings;
mod whisper;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::http::{HeaderMap, Request};

use crate::harness::{Launch, PATIENCE, Resident, Sandbox, data, defaults};

const TRANSCRIPTIONS: &str = "/v1/audio/transcriptions";
const FORM_TYPE: &str = "multipart/form-data; boundary=a-boundary";

type Pairs<'a> = &'a [(&'a str, &'a str)];

struct Server {
    process: Resident,
    /// As `127.0.0.1:PORT`.
    address: String,
    sandbox: Sandbox,
}

#[derive(Debug)]
struct Answer {
    status: u16,
    headers: HeaderMap,
    body: String,
}

/// Temporary files go to the sandbox's `tmp`.
fn serve_command(sandbox: &Sandbox, line: &str) -> Command {
    std::fs::create_dir_all(sandbox.path("tmp")).unwrap();
    let mut command = sandbox.bare("serve --port 0");
    command.args(defaults()).args(line.split_whitespace());
    command.env_remove("SENSEVOX_API_KEY").envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, sandbox.path("tmp"))));
    command
}

fn file(name: &str) -> Vec<u8> {
    std::fs::read(data(name)).unwrap()
}

fn form(audio: &[u8], fields: Pairs) -> Vec<u8> {
    form_with("file", audio, fields)
}

fn form_with(file_field: &str, audio: &[u8], fields: Pairs) -> Vec<u8> {
    let head = |name: &str| format!("--a-boundary\r\nContent-Disposition: form-data; name={name}\r\n\r\n");
    let texts: String = fields.iter().map(|(name, value)| head(&format!("\"{name}\"")) + value + "\r\n").collect();
    let file_head = head(&format!("\"{file_field}\"; filename=\"../b.wav\""));
    [file_head.as_bytes(), audio, b"\r\n", texts.as_bytes(), b"--a-boundary--\r\n"].concat()
}

/// All that the server sends until it closes the connection.
fn rest_of(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

impl Server {
    fn start(line: &str) -> Self {
        Self::start_with(line, &[])
    }

    fn start_with(line: &str, environment: Pairs) -> Self {
        let sandbox = Sandbox::new();
        let process = serve_command(&sandbox, line).envs(environment.iter().copied()).start();
        Self::listening(process, sandbox)
    }

    fn listening(process: Resident, sandbox: Sandbox) -> Self {
        let address = process.await_log("listening on").rsplit('/').next().unwrap().to_owned();
        Self { process, address, sandbox }
    }

    fn call(&self, method: &str, path: &str, headers: Pairs, body: &[u8]) -> Answer {
        let config = ureq::config::Config::builder().proxy(None).http_status_as_error(false);
        let agent = config.timeout_global(Some(PATIENCE)).build().new_agent();
        let request = Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response = match method {
            "POST" => agent.run(request.body(body).unwrap()),
            _ => agent.run(request.body(()).unwrap()),
        };
        let (head, mut body) = response.unwrap().into_parts();
        Answer { status: head.status.as_u16(), headers: head.headers, body: body.read_to_string().unwrap() }
    }

    fn get(&self, path: &str, headers: Pairs) -> Answer {
        self.call("GET", path, headers, &[])
    }

    fn post(&self, audio: &[u8], fields: Pairs) -> Answer {
        self.call("POST", TRANSCRIPTIONS, &[("Content-Type", FORM_TYPE)], &form(audio, fields))
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// Sends only the head of an upload, which `headers` ends.
    fn begin_upload(&self, headers: &str) -> TcpStream {
        let mut stream = self.connect();
        let head = format!("POST {TRANSCRIPTIONS} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {FORM_TYPE}\r\n");
        stream.write_all(format!("{head}Connection: close\r\n{headers}\r\n\r\n").as_bytes()).unwrap();
        stream
    }

    /// Returns once the server has accepted the upload and waits for its body.
    fn accepted_upload(&self, length: usize) -> TcpStream {
        let mut stream = self.begin_upload(&format!("Content-Length: {length}\r\nExpect: 100-continue"));
        let mut interim = *b"HTTP/1.1 000 Continue\r\n\r\n";
        stream.read_exact(&mut interim).unwrap();
        assert!(interim.starts_with(b"HTTP/1.1 100"), "{}", String::from_utf8_lossy(&interim));
        stream
    }

    #[track_caller]
    fn metric(&self, name: &str) -> f64 {
        let metrics = self.get("/metrics", &[]).ok();
        let value = metrics.lines().find_map(|line| line.strip_prefix(&format!("sensevox_{name} ")));
        value.unwrap_or_else(|| panic!("no {name} in\n{metrics}")).parse().unwrap()
    }

    #[cfg(unix)]
    fn terminate(&self) {
        self.process.signal("TERM");
    }
}

#[track_caller]
fn eventually(mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_so() {
        assert!(Instant::now() < deadline, "it never came true");
        std::thread::sleep(Duration::from_millis(20));
    }
}

impl Answer {
    #[track_caller]
    fn ok(self) -> String {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body
    }

    #[track_caller]
    fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// Has this status, and an error of OpenAI's shape whose message holds `cause`. Gives the error.
    #[track_caller]
    fn refuses(&self, status: u16, cause: &str) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        let error = serde_json::from_str::<Value>(&self.body).unwrap()["error"].take();
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
        assert!(error["type"].is_string() && error["code"].is_string() && error.get("param").is_some(), "{error}");
        error
    }
}
