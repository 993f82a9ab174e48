//! Fetches of a small made-up model from a server on loopback.

mod cache;
mod converted;
mod repository;
mod server;
mod transfer;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::catalogue::{PinnedFile, Record};
use super::client::Client;
use super::{Cache, Entry, FetchError, Hub};
use server::{Reply, Request, Server};

const SIZE: usize = 100_000;

fn weights() -> Vec<u8> {
    (0..SIZE).map(|index| (index % 251) as u8).collect()
}

fn entry(files: &[(&str, &[u8])]) -> Entry {
    let pin = |&(name, bytes): &(&str, &[u8])| PinnedFile {
        source: None,
        name: name.to_owned(),
        bytes: bytes.len() as u64,
        sha256: Some(format!("{:x}", Sha256::digest(bytes))),
    };
    Entry(Record {
        family: None,
        name: "toy".to_owned(),
        description: String::new(),
        licence: String::new(),
        repo: "owner/toy".to_owned(),
        revision: "abc".to_owned(),
        on_modelscope: true,
        only_on_modelscope: false,
        files: files.iter().map(pin).collect(),
    })
}

/// The reply of a well-behaved hub.
fn honest(request: &Request) -> Reply {
    Reply::file(&weights(), request.range)
}

/// An empty cache, and a hub that answers as `answer` does.
struct Fixture {
    server: Server,
    client: Client,
    cache: Cache,
    entry: Entry,
    _dir: TempDir,
}

impl Fixture {
    fn new(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let (server, dir) = (Server::start(answer), TempDir::new().unwrap());
        let client = Client {
            huggingface: server.url.clone(),
            modelscope: server.url.clone(),
            token: None,
            huggingface_cache: None,
            proxy: None,
            stall_timeout: Duration::from_secs(10),
            retry_pause: Duration::from_millis(1),
        };
        let cache = Cache::at(dir.path().join("models"));
        Self { server, client, cache, entry: entry(&[("toy.gguf", &weights())]), _dir: dir }
    }

    fn with_file(self, name: &str, bytes: &[u8]) -> Self {
        let path = self.cache.dir().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self
    }

    fn fetch(&self) -> Result<PathBuf, FetchError> {
        self.cache.fetch_with(&self.client, &self.entry, &[], Hub::HuggingFace, &mut |_, _| {})
    }

    #[track_caller]
    fn assert_fetches(&self) {
        assert!(fs::read(self.fetch().unwrap()).unwrap() == weights());
        assert_eq!(self.listing(), ["toy.gguf"]);
    }

    #[track_caller]
    fn assert_fails_with(&self, cause: &str) -> FetchError {
        let error = self.fetch().unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert!(!self.cache.contains(&self.entry));
        error
    }

    /// The names in the cache, less its lock files.
    fn listing(&self) -> Vec<String> {
        let names = fs::read_dir(self.cache.dir()).unwrap().map(|file| file.unwrap().file_name().into_string());
        names.map(Result::unwrap).filter(|name| !name.ends_with(".lock")).collect()
    }

    /// The first byte that each request asked for.
    fn ranges(&self) -> Vec<Option<usize>> {
        self.server.requests().iter().map(|request| request.range).collect()
    }
}
