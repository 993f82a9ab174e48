//! Downloads one file: resumes it after a break, checks its hash and renames it into place.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::thread;

use sha2::{Digest, Sha256};
use ureq::Body;
use ureq::http::{Response, StatusCode, header};

use super::catalogue::PinnedFile;
use super::client::Client;
use super::error::Cause;

/// Tries in a row that may fail without getting further than any before them.
pub(super) const MAX_FRUITLESS_TRIES: u32 = 4;
/// Bounds a server that gives only a few bytes each time.
pub(super) const MAX_TRIES: u32 = 100;

/// Where the file grows until it is verified.
pub(super) fn partial_path(path: &Path) -> PathBuf {
    let mut partial = path.as_os_str().to_owned();
    partial.push(".partial");
    partial.into()
}

/// The size of the file at `path`, if there is one.
pub(super) fn file_size(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|metadata| metadata.len())
}

/// Brings `file` from `url` to `path`. The caller holds the model's lock. `progress` gets the bytes held so far.
pub(super) fn download(
    client: &Client,
    url: &str,
    file: &PinnedFile,
    path: &Path,
    progress: &mut dyn FnMut(u64),
) -> Result<(), Cause> {
    let mut download = Download { client, url, file, partial: partial_path(path), progress, reached_server: false };
    let has_old_bytes = download.held() > 0;
    match download.complete() {
        // What an earlier run left may be at fault, so the server gets one clean try.
        Err(Cause::WrongHash { .. }) if has_old_bytes => download.complete(),
        outcome => outcome,
    }?;
    Ok(fs::rename(&download.partial, path)?)
}

struct Download<'a> {
    client: &'a Client,
    url: &'a str,
    file: &'a PinnedFile,
    partial: PathBuf,
    progress: &'a mut dyn FnMut(u64),
    reached_server: bool,
}

impl Download<'_> {
    fn held(&self) -> u64 {
        file_size(&self.partial).unwrap_or(0)
    }

    /// Fills the partial file and verifies it.
    fn complete(&mut self) -> Result<(), Cause> {
        let (mut tries, mut fruitless, mut furthest) = (0, 0, self.held());
        while self.held() < self.file.bytes {
            let Err(cause) = self.request_rest() else { break };
            tries += 1;
            fruitless = if self.held() > furthest { 0 } else { fruitless + 1 };
            furthest = furthest.max(self.held());
            if !self.may_pass(&cause) || fruitless == MAX_FRUITLESS_TRIES || tries == MAX_TRIES {
                return Err(cause);
            }
            thread::sleep(self.client.retry_pause * (1 << fruitless.saturating_sub(1)));
        }
        self.verify()
    }

    fn may_pass(&self, cause: &Cause) -> bool {
        match cause {
            // A host that has never answered is out of reach, and the caller may have a fallback waiting.
            Cause::NoReply { .. } => self.reached_server,
            Cause::Broken(_) | Cause::WrongRange | Cause::Status(408 | 429 | 500..=599) => true,
            _ => false,
        }
    }

    fn request_rest(&mut self) -> Result<(), Cause> {
        let outcome = self.request().and_then(|reply| {
            let offset = self.offset_of(&reply)?;
            self.receive(reply.into_body().into_reader(), offset)
        });
        if matches!(outcome, Err(Cause::WrongRange | Cause::TooLong { .. })) && self.partial.exists() {
            fs::remove_file(&self.partial)?;
        }
        outcome
    }

    fn request(&mut self) -> Result<Response<Body>, Cause> {
        // Sizes and ranges count the file's own bytes, not compressed ones.
        let mut request = self.client.agent().get(self.url).header(header::ACCEPT_ENCODING, "identity");
        if self.held() > 0 {
            request = request.header(header::RANGE, format!("bytes={}-", self.held()));
        }
        let reply = request.call();
        self.reached_server |= matches!(reply, Ok(_) | Err(ureq::Error::StatusCode(_)));
        reply.map_err(|error| match error {
            ureq::Error::StatusCode(416) => Cause::WrongRange,
            ureq::Error::StatusCode(code) => Cause::Status(code),
            error => Cause::NoReply { error, proxy: self.proxy_in_use() },
        })
    }

    fn proxy_in_use(&self) -> Option<String> {
        let (proxy, uri) = (self.client.proxy.as_ref()?, self.url.parse().ok()?);
        (!proxy.is_no_proxy(&uri)).then(|| format!("{}:{}", proxy.host(), proxy.port()))
    }

    /// Where in the file the reply's body starts, if its headers fit the file.
    fn offset_of(&self, reply: &Response<Body>) -> Result<u64, Cause> {
        let (offset, size) = match reply.status() {
            StatusCode::OK => (0, reply.body().content_length()),
            StatusCode::PARTIAL_CONTENT => {
                content_range(reply).filter(|&(offset, _)| offset == self.held()).ok_or(Cause::WrongRange)?
            }
            status => return Err(Cause::Status(status.as_u16())),
        };
        match size {
            Some(size) if size == self.file.bytes => Ok(offset),
            _ if reply.body().mime_type() == Some("text/html") => Err(Cause::WebPage),
            Some(sent) => Err(Cause::WrongSize { sent, expected: self.file.bytes }),
            None => Ok(offset),
        }
    }

    fn receive(&mut self, mut body: impl Read, offset: u64) -> Result<(), Cause> {
        if let Some(folder) = self.partial.parent() {
            fs::create_dir_all(folder)?;
        }
        let mut partial =
            if offset == 0 { File::create(&self.partial) } else { File::options().append(true).open(&self.partial) }?;
        let mut held = offset;
        let mut buffer = vec![0; 1 << 16];
        loop {
            let count = match body.read(&mut buffer) {
                Ok(0) if held == self.file.bytes => return Ok(()),
                Ok(0) => return Err(Cause::Broken(io::ErrorKind::UnexpectedEof.into())),
                Ok(count) => count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(Cause::Broken(error)),
            };
            held += count as u64;
            if held > self.file.bytes {
                return Err(Cause::TooLong { expected: self.file.bytes });
            }
            partial.write_all(&buffer[..count])?;
            (self.progress)(held);
        }
    }

    /// Checks what is on disk, and removes it if it is wrong.
    fn verify(&self) -> Result<(), Cause> {
        let mut partial = File::options().read(true).write(true).open(&self.partial)?;
        let mut hasher = Sha256::new();
        io::copy(&mut partial, &mut hasher)?;
        let found = format!("{:x}", hasher.finalize());
        if found != self.file.sha256 {
            drop(partial);
            fs::remove_file(&self.partial)?;
            return Err(Cause::WrongHash { found, expected: self.file.sha256.clone() });
        }
        // Later runs trust the size alone, so the bytes must outlast a power cut before the file takes its name.
        Ok(partial.sync_all()?)
    }
}

/// The first byte and, if stated, the whole size in `Content-Range: bytes FIRST-LAST/SIZE`.
fn content_range(reply: &Response<Body>) -> Option<(u64, Option<u64>)> {
    let range = reply.headers().get(header::CONTENT_RANGE)?.to_str().ok()?.strip_prefix("bytes ")?;
    let (first, rest) = range.split_once('-')?;
    Some((first.parse().ok()?, rest.split_once('/')?.1.parse().ok()))
}
