//! Downloads one file: resumes it after a break, checks its hash and renames it into place.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use ureq::Body;
use ureq::http::{Method, Response, StatusCode, header};

use super::catalogue::{PinnedFile, sha256_of};
use super::client::{Client, header_text};
use super::error::Cause;

/// Tries in a row that may fail without getting further than any before them.
pub(super) const MAX_FRUITLESS_TRIES: u32 = 4;
/// Bounds a server that gives only a few bytes each time.
pub(super) const MAX_TRIES: u32 = 100;
/// A longer `Retry-After` would look like a hang, so it is an error that says when to try again.
const MAX_WAIT: Duration = Duration::from_secs(60);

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
    let mut download = Download { client, url, file, partial: partial_path(path), progress, other_host: None };
    let has_old_bytes = download.held() > 0;
    match download.complete() {
        // What an earlier run left may be at fault, so the server gets one clean try.
        Err(Cause::WrongHash { .. }) if has_old_bytes => download.complete(),
        outcome => outcome,
    }
    .map_err(|cause| cause.at(download.other_host.take()))?;
    Ok(fs::rename(&download.partial, path)?)
}

struct Download<'a> {
    client: &'a Client,
    url: &'a str,
    file: &'a PinnedFile,
    partial: PathBuf,
    progress: &'a mut dyn FnMut(u64),
    other_host: Option<String>,
}

impl Download<'_> {
    fn held(&self) -> u64 {
        file_size(&self.partial).unwrap_or(0)
    }

    /// Fills the partial file and verifies it.
    fn complete(&mut self) -> Result<(), Cause> {
        let (mut retries, mut furthest) = (Retries::new(self.client), self.held());
        while self.held() < self.file.bytes || !self.partial.exists() {
            let Err(cause) = self.request_rest(&mut retries) else { break };
            retries.wait_after(cause, self.held() > furthest)?;
            furthest = furthest.max(self.held());
        }
        self.verify()
    }

    fn request_rest(&mut self, retries: &mut Retries) -> Result<(), Cause> {
        let answer = self.client.request(&Method::GET, self.url, self.held());
        self.other_host = answer.other_host;
        retries.reached_server |= answer.reply.is_ok();
        let outcome = answer.reply.and_then(|reply| {
            let offset = self.offset_of(&reply)?;
            self.receive(reply.into_body().into_reader(), offset)
        });
        if matches!(outcome, Err(Cause::WrongRange | Cause::TooLong { .. })) && self.partial.exists() {
            fs::remove_file(&self.partial)?;
        }
        outcome
    }

    /// Where in the file the reply's body starts, if its headers fit the file.
    fn offset_of(&self, reply: &Response<Body>) -> Result<u64, Cause> {
        // ModelScope sends a part with the status 200, so the header decides.
        let (offset, size) = match content_range(reply) {
            Some((offset, size)) if offset == 0 || offset == self.held() => (offset, size),
            None if reply.status() == StatusCode::OK => (0, reply.body().content_length()),
            _ => return Err(Cause::WrongRange),
        };
        match size {
            Some(size) if size == self.file.bytes => Ok(offset),
            _ if reply.body().mime_type() == Some("text/html") => Err(Cause::WebPage),
            Some(sent) => Err(Cause::WrongSize { sent, expected: self.file.bytes }),
            None => Ok(offset),
        }
    }

    fn receive(&mut self, mut body: impl Read, offset: u64) -> Result<(), Cause> {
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
        if let Some(expected) = self.file.sha256.clone() {
            let found = sha256_of(&self.partial)?;
            if found != expected {
                fs::remove_file(&self.partial)?;
                return Err(Cause::WrongHash { found, expected });
            }
        }
        // Later runs trust the size alone, so the bytes should outlast a power cut before the file takes its name.
        // Some network shares cannot promise that, which is no reason to refuse a file that has been read back.
        File::options().write(true).open(&self.partial)?.sync_all().ok();
        Ok(())
    }
}

/// Decides whether a failed request is made again, and waits for its time.
pub(super) struct Retries {
    pause: Duration,
    tries: u32,
    fruitless: u32,
    reached_server: bool,
}

impl Retries {
    pub fn new(client: &Client) -> Self {
        Self { pause: client.retry_pause, tries: 0, fruitless: 0, reached_server: false }
    }

    /// Gives the cause back if it is final.
    pub fn wait_after(&mut self, cause: Cause, has_gained: bool) -> Result<(), Cause> {
        self.tries += 1;
        self.fruitless = if has_gained { 0 } else { self.fruitless + 1 };
        let asked = match cause {
            // A host that has never answered is out of reach, and the caller may have a fallback waiting.
            Cause::NoReply { .. } if self.reached_server => Duration::ZERO,
            Cause::Broken(_) | Cause::WrongRange => Duration::ZERO,
            Cause::Status { code: 408 | 429 | 500..=599, retry_after } => retry_after.unwrap_or_default(),
            _ => return Err(cause),
        };
        if self.fruitless == MAX_FRUITLESS_TRIES || self.tries == MAX_TRIES || asked > MAX_WAIT {
            return Err(cause);
        }
        self.reached_server = true;
        thread::sleep(asked.max(self.pause * (1 << self.fruitless.saturating_sub(1))));
        Ok(())
    }
}

/// The first byte and, if stated, the whole size in `Content-Range: bytes FIRST-LAST/SIZE`.
fn content_range(reply: &Response<Body>) -> Option<(u64, Option<u64>)> {
    let range = header_text(reply, header::CONTENT_RANGE)?.strip_prefix("bytes ")?;
    let (first, rest) = range.split_once('-')?;
    Some((first.parse().ok()?, rest.split_once('/')?.1.parse().ok()))
}
