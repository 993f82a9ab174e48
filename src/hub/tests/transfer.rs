//! Servers that break off, stall, redirect, refuse or send the wrong thing.

use super::*;
use crate::hub::download::{MAX_FRUITLESS_TRIES, MAX_TRIES};

const PARTIAL: &str = "toy.gguf.partial";

#[test]
fn cut_replies_are_resumed_for_as_long_as_they_gain() {
    let fixture = Fixture::new(|request| honest(request).cut_after(15_000));
    fixture.assert_fetches();
    let resumed = (1..7).map(|cut| Some(cut * 15_000));
    assert_eq!(fixture.ranges(), [None].into_iter().chain(resumed).collect::<Vec<_>>());
}

#[test]
fn a_cut_is_noticed_without_a_stated_length() {
    let fixture =
        Fixture::new(|request| if request.number == 0 { Reply::new(200, &weights()[..700]) } else { honest(request) });
    fixture.assert_fetches();
    assert_eq!(fixture.ranges(), [None, Some(700)]);
}

#[test]
fn retries_end_and_the_next_fetch_resumes() {
    let fixture = Fixture::new(|request| match request.number as u32 {
        0 => honest(request).cut_after(500),
        1 => Reply::default(),
        2..=MAX_FRUITLESS_TRIES => honest(request).cut_after(0),
        _ => honest(request),
    });
    fixture.assert_fails_with("broke off");
    assert_eq!(fixture.listing(), [PARTIAL]);
    fixture.assert_fetches();
    assert_eq!(fixture.ranges()[1..], [Some(500); MAX_FRUITLESS_TRIES as usize + 1]);
}

#[test]
fn a_server_that_gives_a_byte_at_a_time_is_given_up() {
    let fixture = Fixture::new(|request| honest(request).cut_after(1));
    fixture.assert_fails_with("broke off");
    assert_eq!(fixture.ranges().len(), MAX_TRIES as usize);
}

#[test]
fn a_host_that_never_answers_is_tried_once() {
    let fixture = Fixture::new(|_| Reply::default());
    assert!(!fixture.assert_fails_with("the request failed").is_refusal());
    assert_eq!(fixture.ranges(), [None]);
}

#[test]
fn a_server_that_ignores_ranges_starts_the_file_over() {
    let fixture = Fixture::new(|_| Reply::file(&weights(), None)).with_file(PARTIAL, &weights()[..500]);
    fixture.assert_fetches();
    assert_eq!(fixture.ranges(), [Some(500)]);
}

#[test]
fn a_wrong_missing_or_rejected_range_starts_the_file_over() {
    let faults: [fn() -> Reply; 3] =
        [|| Reply::file(&weights(), Some(400)), || Reply::new(206, &weights()[500..]), || Reply::new(416, b"")];
    for fault in faults {
        let fixture = Fixture::new(move |request| if request.range.is_some() { fault() } else { honest(request) })
            .with_file(PARTIAL, &weights()[..500]);
        fixture.assert_fetches();
        assert_eq!(fixture.ranges(), [Some(500), None]);
    }
}

#[test]
fn wrong_files_are_named_and_not_kept() {
    let assert_rejected = |reply: fn() -> Reply, cause| {
        let fixture = Fixture::new(move |_| reply());
        assert!(!fixture.assert_fails_with(cause).is_refusal());
        assert_eq!((fixture.ranges().len(), fixture.listing().len()), (1, 0), "{cause}");
    };
    assert_rejected(|| Reply::file(&[0; SIZE], None), "SHA-256 is 9192c25b734fcbad");
    assert_rejected(|| Reply::file(&[0; SIZE + 1], None), "has 100001 bytes, not 100000");
    assert_rejected(|| Reply::new(200, &[weights(), vec![0]].concat()), "more than the file's 100000 bytes");
}

#[test]
fn a_sign_in_page_leaves_the_partial_file_alone() {
    let fixture = Fixture::new(|request| match request.number {
        0 => Reply::new(200, b"<html>Sign in</html>").header("Content-Type: text/html; charset=utf-8"),
        _ => honest(request),
    })
    .with_file(PARTIAL, &weights()[..500]);
    fixture.assert_fails_with("a web page");
    fixture.assert_fetches();
    assert_eq!(fixture.ranges(), [Some(500), Some(500)]);
}

#[test]
fn a_stale_partial_file_costs_at_most_one_more_request() {
    let cases = [
        (vec![7; 500], vec![Some(500), None]),
        (vec![7; SIZE], vec![None]),
        (vec![7; SIZE + 1], vec![None]),
        (weights(), vec![]),
    ];
    for (stale, ranges) in cases {
        let fixture = Fixture::new(honest).with_file(PARTIAL, &stale);
        fixture.assert_fetches();
        assert_eq!(fixture.ranges(), ranges);
    }
}

#[test]
fn redirects_keep_the_range() {
    let storage = Server::start(honest);
    let location = format!("Location: {}/blob?signature=1", storage.url);
    let fixture = Fixture::new(move |request| match request.path.as_str() {
        "/moved" => Reply::new(302, b"").header(&location),
        _ => Reply::new(307, b"").header("Location: /moved"),
    });
    fixture.with_file(PARTIAL, &weights()[..500]).assert_fetches();
    let request = &storage.requests()[0];
    assert_eq!((request.path.as_str(), request.range), ("/blob?signature=1", Some(500)));
    Fixture::new(|_| Reply::new(302, b"").header("Location: /again")).assert_fails_with("too many redirects");
}

#[test]
fn refusals_are_final_and_server_errors_are_retried() {
    for (status, is_refusal, tries) in
        [(401, true, 1), (403, true, 1), (404, true, 1), (410, false, 1), (500, false, 4)]
    {
        let fixture = Fixture::new(move |_| Reply::new(status, b"no"));
        assert_eq!(fixture.assert_fails_with(&format!("answered {status}")).is_refusal(), is_refusal);
        assert_eq!((fixture.ranges().len(), fixture.listing().len()), (tries, 0));
    }
    Fixture::new(|request| if request.number < 2 { Reply::new(503, b"") } else { honest(request) }).assert_fetches();
}

#[test]
fn an_error_gives_the_cause_the_url_and_the_place_but_no_password() {
    let mut fixture = Fixture::new(|_| Reply::new(403, b""));
    fixture.client.huggingface = fixture.server.url.replace("//", "//me:secret@");
    let expected = format!(
        "cannot fetch the model toy: the server answered 403 Forbidden\n  \
         download {}/owner/toy/resolve/abc/toy.gguf\n  and save it as {}",
        fixture.server.url,
        fixture.cache.dir().join("toy.gguf").display()
    );
    assert_eq!(fixture.fetch().unwrap_err().to_string(), expected);
}

#[test]
fn a_stall_is_a_break_but_a_slow_reply_is_not() {
    let mut fixture = Fixture::new(|request| match request.number {
        0 => Reply { stalls: true, ..honest(request).cut_after(500) },
        _ => Reply { pace: Duration::from_millis(200), ..honest(request) },
    });
    fixture.client.stall_timeout = Duration::from_secs(1);
    fixture.assert_fetches();
    assert_eq!(fixture.ranges(), [None, Some(500)]);
}

#[test]
fn a_stall_before_the_headers_times_out() {
    let mut fixture = Fixture::new(|_| Reply { stalls: true, ..Reply::default() });
    fixture.client.stall_timeout = Duration::from_millis(200);
    fixture.assert_fails_with("timeout");
}

#[test]
fn a_failed_request_names_its_proxy() {
    let proxy = Server::start(|_| Reply::default());
    let mut fixture = Fixture::new(honest);
    fixture.client.proxy = Some(ureq::Proxy::new(&proxy.url).unwrap());
    fixture.assert_fails_with(&format!("through the proxy {}", proxy.url.trim_start_matches("http://")));
}

#[test]
fn a_part_that_comes_with_the_status_200_is_a_part() {
    let fixture =
        Fixture::new(|request| Reply { status: 200, ..honest(request) }).with_file(PARTIAL, &weights()[..500]);
    fixture.assert_fetches();
    assert_eq!(fixture.ranges(), [Some(500)]);
}

#[test]
fn retry_after_is_waited_for_unless_it_is_long() {
    let opening = std::sync::OnceLock::new();
    let fixture = Fixture::new(move |request| {
        let is_open = opening.get_or_init(std::time::Instant::now).elapsed() >= Duration::from_secs(1);
        if is_open { honest(request) } else { Reply::new(429, b"").header("Retry-After: 1") }
    });
    fixture.assert_fetches();
    assert_eq!(fixture.ranges().len(), 2);
    for header in ["Retry-After: 3600", "Retry-After: Fri, 01 Jan 2100 00:00:00 GMT"] {
        let fixture = Fixture::new(|_| Reply::new(429, b"").header(header));
        fixture.assert_fails_with("429 Too Many Requests; try again in");
        assert_eq!(fixture.ranges().len(), 1);
    }
}

#[test]
fn the_token_goes_to_the_hub_alone() {
    let (storage, modelscope) = (Server::start(honest), Server::start(honest));
    let location = format!("Location: {}/blob", storage.url);
    let mut fixture = Fixture::new(move |request| {
        Reply::new(302, b"").header(if request.path == "/moved" { &location } else { "Location: /moved" })
    });
    (fixture.client.token, fixture.client.modelscope) = (Some("secret".into()), modelscope.url.clone());
    fixture.assert_fetches();
    let Fixture { cache, client, entry, server, .. } = &fixture;
    cache.remove(entry).unwrap();
    cache.fetch_with(client, entry, &[], Hub::ModelScope, &mut |_, _| {}).unwrap();
    let tokens = |server: &Server| -> Vec<_> { server.requests().into_iter().map(|each| each.authorization).collect() };
    assert_eq!(tokens(server), [Some("Bearer secret".to_owned()), Some("Bearer secret".to_owned())]);
    assert_eq!([tokens(&storage), tokens(&modelscope)], [[None], [None]]);
}

#[test]
fn a_failure_after_a_redirect_names_that_host() {
    for (status, cause) in [(0, "the request failed"), (403, "the server answered 403")] {
        let storage = Server::start(move |_| Reply::new(status, b""));
        let location = format!("Location: {}/blob?signature=secret", storage.url);
        let host = storage.url.trim_start_matches("http://");
        let fixture = Fixture::new(move |_| Reply::new(302, b"").header(&location));
        let error = fixture.assert_fails_with(&format!("redirected to {host}, where {cause}"));
        assert_eq!(std::error::Error::source(&error).is_some(), status == 0);
        assert!(!error.to_string().contains("secret"));
    }
}
