//! The cache's layout, the user's own files, sharing, and the environment.

use std::process::Command;
use std::{env, thread};

use super::*;

/// A fixture whose model is a folder of two files.
fn folder_fixture() -> Fixture {
    let answer =
        |request: &Request| if request.path.ends_with(".json") { Reply::file(b"{}", None) } else { honest(request) };
    Fixture { entry: entry(&[("config.json", b"{}"), ("model.bin", &weights())]), ..Fixture::new(answer) }
}

fn paths(server: &Server) -> Vec<String> {
    server.requests().into_iter().map(|request| request.path).collect()
}

#[test]
fn a_model_is_a_file_or_a_folder() {
    let path = |name| Cache::at("cache").path(crate::hub::find(name).unwrap());
    assert_eq!(path("sensevoice"), PathBuf::from("cache/sensevoice-small-q8.gguf"));
    assert_eq!(path("wav2vec2-en"), PathBuf::from("cache/wav2vec2-en"));
}

#[test]
fn progress_counts_all_files_and_a_cached_model_is_silent() {
    let Fixture { cache, client, entry, server, .. } = &folder_fixture();
    let mut reports = Vec::new();
    let path = cache.fetch_with(client, entry, &[], Hub::HuggingFace, &mut |done, total| reports.push((done, total)));
    assert!(fs::read(path.unwrap().join("model.bin")).unwrap() == weights());
    assert!(reports.is_sorted() && reports[0].0 > 0);
    assert_eq!(reports.last(), Some(&(100_002, 100_002)));

    cache.fetch_with(client, entry, &[], Hub::HuggingFace, &mut |_, _| panic!("nothing is downloaded")).unwrap();
    assert_eq!(paths(server), ["/owner/toy/resolve/abc/config.json", "/owner/toy/resolve/abc/model.bin"]);
}

#[test]
fn a_file_put_there_by_hand_counts_by_its_size() {
    let fixture = folder_fixture().with_file("toy/model.bin", &[7; SIZE]);
    assert!(!fixture.cache.contains(&fixture.entry));
    assert!(fs::read(fixture.fetch().unwrap().join("model.bin")).unwrap() == [7; SIZE]);
    assert_eq!(paths(&fixture.server), ["/owner/toy/resolve/abc/config.json"]);
}

#[test]
fn a_file_of_another_size_is_reported_and_kept() {
    let fixture = Fixture::new(honest).with_file("toy.gguf", b"fine-tuned");
    fixture.assert_fails_with("toy.gguf exists but is not a file of 100000 bytes");
    assert_eq!(fs::read(fixture.cache.path(&fixture.entry)).unwrap(), b"fine-tuned");
    assert_eq!(fixture.ranges(), []);
}

#[test]
fn a_cache_that_cannot_be_made_is_reported() {
    let mut fixture = Fixture::new(honest).with_file("file", b"");
    fixture.cache = Cache::at(fixture.cache.dir().join("file"));
    fixture.assert_fails_with("the cache cannot be written");
}

#[test]
fn removing_takes_only_the_models_own_files() {
    let fixture = folder_fixture().with_file("toy/model.bin.partial", b"12").with_file("toy/notes.txt", b"mine");
    assert!(fixture.cache.remove(&fixture.entry).unwrap());
    assert!(!fixture.cache.remove(&fixture.entry).unwrap());
    fs::remove_file(fixture.cache.dir().join("toy/notes.txt")).unwrap();

    fixture.fetch().unwrap();
    assert!(fixture.cache.remove(&fixture.entry).unwrap());
    assert_eq!(fixture.listing(), [""; 0]);
}

#[test]
fn a_model_cannot_be_removed_in_mid_download() {
    let Fixture { cache, client, entry, .. } = &Fixture::new(honest);
    let mut try_removing = |_, _| assert!(cache.remove(entry).unwrap_err().to_string().contains("being downloaded"));
    cache.fetch_with(client, entry, &[], Hub::HuggingFace, &mut try_removing).unwrap();
}

#[test]
fn fetches_at_once_download_once() {
    let fixture = Fixture::new(|request| Reply { pace: Duration::from_millis(30), ..honest(request) });
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| fixture.assert_fetches());
        }
    });
    assert_eq!(fixture.ranges(), [None]);
}

#[test]
fn modelscope_is_never_swapped_for_another_hub() {
    let Fixture { cache, client, entry, server, .. } = &mut Fixture::new(|_| Reply::new(404, b""));
    assert!(cache.fetch_with(client, entry, &[], Hub::ModelScope, &mut |_, _| {}).unwrap_err().is_refusal());

    entry.0.on_modelscope = false;
    let message = cache.fetch_with(client, entry, &[], Hub::ModelScope, &mut |_, _| {}).unwrap_err().to_string();
    assert!(message.contains("not on ModelScope") && message.contains("/resolve/abc/toy.gguf"), "{message}");
    assert_eq!(paths(server), ["/models/owner/toy/resolve/master/toy.gguf"]);
}

#[test]
fn a_model_that_only_modelscope_has_comes_from_there_at_its_tag() {
    let Fixture { cache, client, entry, server, .. } = &mut Fixture::new(honest);
    entry.0.only_on_modelscope = true;
    cache.fetch_with(client, entry, &[], Hub::HuggingFace, &mut |_, _| {}).unwrap();
    assert_eq!(paths(server), ["/models/owner/toy/resolve/abc/toy.gguf"]);
}

/// Setting a variable is unsound among threads, so this test runs itself as a child process to do the fetching.
#[test]
fn the_environment_chooses_cache_mirror_and_proxy() {
    const IS_CHILD: &str = "SENSEVOX_TEST_CHILD";
    if env::var_os(IS_CHILD).is_some() {
        let entry = entry(&[("toy.gguf", &weights())]);
        Cache::from_env().unwrap().fetch(&entry, Hub::HuggingFace, &mut |_, _| {}).unwrap();
        return;
    }
    let cases = [
        ("http", "example.test", Some("")),
        ("http", "example.test, localhost", None),
        ("socks5h", "", Some("localhost")),
    ];
    for (scheme, no_proxy, host_at_proxy) in cases {
        let (fixture, proxy, unused) = (Fixture::new(honest), Server::start(honest), Server::start(honest));
        let child = Command::new(env::current_exe().unwrap())
            .arg("the_environment_chooses_cache_mirror_and_proxy")
            .env_remove("https_proxy")
            .env(IS_CHILD, "1")
            .env("SENSEVOX_MODELS", fixture.cache.dir())
            .env("HF_ENDPOINT", format!("{}/mirror/", fixture.server.url.replace("127.0.0.1", "localhost")))
            .env("HF_TOKEN", "secret")
            .env("all_proxy", &unused.url)
            .env("HTTPS_PROXY", proxy.url.replace("http", scheme))
            .env("NO_PROXY", no_proxy)
            .output()
            .unwrap();
        assert!(fixture.cache.contains(&fixture.entry), "{child:?}");
        let used = if host_at_proxy.is_some() { &proxy } else { &fixture.server };
        assert_eq!(paths(used), [format!("{}/mirror/owner/toy/resolve/abc/toy.gguf", host_at_proxy.unwrap_or(""))]);
        assert_eq!(used.requests()[0].tunnelled, host_at_proxy.is_some());
        assert_eq!(used.requests()[0].authorization.as_deref(), Some("Bearer secret"));
    }
}

#[test]
fn a_damaged_file_stays_until_its_replacement_is_whole() {
    let answer = |request: &Request| if request.number == 0 { Reply::new(403, b"") } else { honest(request) };
    let Fixture { cache, client, entry, .. } = &Fixture::new(answer).with_file("toy.gguf", &[7; SIZE]);
    let damaged = cache.damaged(entry);
    assert_eq!(damaged, [cache.path(entry)]);
    cache.fetch_with(client, entry, &damaged, Hub::HuggingFace, &mut |_, _| {}).unwrap_err();
    assert!(fs::read(cache.path(entry)).unwrap() == [7; SIZE]);
    cache.fetch_with(client, entry, &damaged, Hub::HuggingFace, &mut |_, _| {}).unwrap();
    assert!(fs::read(cache.path(entry)).unwrap() == weights() && cache.damaged(entry).is_empty());
}

#[test]
fn a_sound_file_in_hugging_faces_cache_is_not_downloaded() {
    for (theirs, requests) in [(weights(), 0), (vec![7; SIZE], 1)] {
        let (mut fixture, their_cache) = (Fixture::new(honest), TempDir::new().unwrap());
        let snapshot = their_cache.path().join("models--owner--toy/snapshots/another-revision");
        fs::create_dir_all(&snapshot).unwrap();
        fs::write(snapshot.join("toy.gguf"), &theirs).unwrap();
        fixture.client.huggingface_cache = Some(their_cache.path().into());
        fixture.assert_fetches();
        assert_eq!(fixture.ranges().len(), requests);
        assert!(fs::read(snapshot.join("toy.gguf")).unwrap() == theirs);
    }
}
