//! A hub on loopback that refuses everything.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use crossbeam::channel::{Receiver, unbounded};

use crate::harness::{Launch, Run};

pub struct Hub {
    pub url: String,
    pub requests: Receiver<String>,
}

impl Hub {
    pub fn refusing() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, (log, requests)) = (format!("http://{}", listener.local_addr().unwrap()), unbounded());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                log.send(head.collect::<Vec<_>>().join("\n")).ok();
                stream.write_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").ok();
            }
        });
        Self { url, requests }
    }

    pub fn serves(&self, command: &mut Command) -> Run {
        self.stands_for_the_real_one(command).finish()
    }

    pub fn stands_for_the_real_one<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        for proxy in ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY"] {
            command.env_remove(proxy).env_remove(proxy.to_lowercase());
        }
        command.env("HF_ENDPOINT", &self.url)
    }
}
