//! Describes a repository on Hugging Face, named as `hf:OWNER/NAME`, as the catalogue describes its own models.

use serde::Deserialize;
use serde_json::Value;
use ureq::http::{Method, header};

use super::catalogue::{Entry, PinnedFile, Record};
use super::client::{Client, header_text};
use super::download::Retries;
use super::error::Cause;
use super::{Hub, REPOSITORY_PREFIX};
use crate::model::family_names;

/// What the hub's API says of a repository.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listing {
    sha: String,
    siblings: Vec<ListedFile>,
    #[serde(default)]
    config: Value,
    #[serde(default)]
    gguf: Value,
    #[serde(default)]
    card_data: Value,
}

#[derive(Deserialize)]
struct ListedFile {
    rfilename: String,
    size: Option<u64>,
    #[serde(default)]
    lfs: Value,
}

/// A name split into the repository and, if it names one, a GGUF file.
pub(super) fn parse(name: &str) -> Result<(String, Option<&str>), Cause> {
    let parts: Vec<_> = name.strip_prefix(REPOSITORY_PREFIX).unwrap_or_default().split('/').collect();
    match parts[..] {
        [owner, repo, ref file @ ..] if file.len() < 2 && parts.iter().all(|part| is_plain(part)) => {
            Ok((format!("{owner}/{repo}"), file.first().copied()))
        }
        _ => Err(Cause::Unusable("name a repository as hf:OWNER/NAME, or a GGUF file as hf:OWNER/NAME/FILE".into())),
    }
}

/// Pins the files of the repository's latest revision.
pub(super) fn describe(client: &Client, name: &str) -> Result<Entry, Cause> {
    let (repo, wanted) = parse(name)?;
    let listing = list(client, &repo)?;
    let files = choose(&listing, wanted).map_err(Cause::Unusable)?;
    let mut entry = Entry(Record {
        name: name.to_owned(),
        family: None,
        description: format!("revision {:.7} on Hugging Face", listing.sha),
        licence: listing.card_data["license"].as_str().unwrap_or("licence not stated").to_owned(),
        repo,
        revision: listing.sha.clone(),
        on_modelscope: false,
        only_on_modelscope: false,
        files: Vec::new(),
    });
    entry.0.files = files.into_iter().map(|file| pin(client, &entry, file)).collect::<Result<_, _>>()?;
    Ok(entry)
}

fn list(client: &Client, repo: &str) -> Result<Listing, Cause> {
    let url = format!("{}/api/models/{repo}?blobs=true", client.huggingface);
    let mut retries = Retries::new(client);
    let mut reply = loop {
        match client.request(&Method::GET, &url, 0).reply {
            Ok(reply) => break reply,
            Err(cause) => retries.wait_after(cause, false)?,
        }
    };
    let text = reply.body_mut().read_to_vec().map_err(|error| Cause::NoReply { error, proxy: None })?;
    let listing = serde_json::from_slice(&text).ok().filter(|listing: &Listing| is_plain(&listing.sha));
    listing.ok_or_else(|| Cause::Unusable("the server's answer is not a listing of a repository".into()))
}

/// The files that make up the model: safetensors weights with their settings, or one GGUF file.
fn choose<'a>(listing: &'a Listing, wanted: Option<&str>) -> Result<Vec<&'a ListedFile>, String> {
    let matching = |test: &dyn Fn(&str) -> bool| -> Vec<_> {
        listing.siblings.iter().filter(|file| is_plain(&file.rfilename) && test(&file.rfilename)).collect()
    };
    let check = |architecture: &Value| match architecture.as_str() {
        Some(found) if !family_names().iter().any(|&known| found.split(['-', '_']).next() == Some(known)) => {
            Err(format!("it holds a {found:?} model, and only these can be run: {}", family_names().join(", ")))
        }
        _ => Ok(()),
    };
    let is_weights =
        |name: &str| name == "model.safetensors" || name.starts_with("model-") && name.ends_with(".safetensors");
    if wanted.is_none() && !matching(&is_weights).is_empty() {
        check(&listing.config["model_type"])?;
        return Ok(matching(&|name| is_weights(name) || name.ends_with(".json") || name == "merges.txt"));
    }
    check(&listing.gguf["architecture"])?;
    let all = matching(&|name| name.ends_with(".gguf"));
    let chosen = match wanted {
        Some(wanted) => matching(&|name| name == wanted),
        None if all.len() == 1 => all.clone(),
        None => matching(&|name| name.ends_with(".gguf") && name.to_lowercase().contains("q8")),
    };
    let names: Vec<_> = all.iter().map(|file| file.rfilename.as_str()).collect();
    match (chosen.len(), names.len()) {
        (1, _) => Ok(chosen),
        (_, 0) => Err("it holds neither model.safetensors nor a GGUF file".into()),
        _ => Err(format!("name one of its GGUF files, as hf:OWNER/NAME/FILE: {}", names.join(", "))),
    }
}

fn pin(client: &Client, entry: &Entry, listed: &ListedFile) -> Result<PinnedFile, Cause> {
    let sha256 = listed.lfs["sha256"].as_str().map(str::to_owned);
    let mut file = PinnedFile { name: listed.rfilename.clone(), source: None, bytes: listed.size.unwrap_or(0), sha256 };
    // Some mirrors list only names.
    if listed.size.is_none() {
        let answer = client.request(&Method::HEAD, &client.url(Hub::HuggingFace, entry, &file), 0);
        let reply = answer.reply.map_err(|cause| cause.at(answer.other_host.clone()))?;
        let length = header_text(&reply, header::CONTENT_LENGTH).and_then(|length| length.parse().ok());
        file.bytes = length.ok_or_else(|| Cause::Unusable(format!("the server gives no size for {}", file.name)))?;
        // The hub tags a large file with its SHA-256, and its storage hosts tag it with something else.
        let tag = header_text(&reply, header::ETAG).map(|tag| tag.trim_matches('"').to_owned());
        file.sha256 = tag.filter(|tag| tag.len() == 64 && answer.other_host.is_none());
    }
    Ok(file)
}

/// Whether the name is safe as it stands in both a URL and a path.
fn is_plain(name: &str) -> bool {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    !name.is_empty() && !name.starts_with('.') && name.chars().all(is_allowed)
}
