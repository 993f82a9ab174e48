//! The key, origins, and requests that try to name the server's files.

use std::net::TcpListener;
use std::process::Command;

use super::socket::Socket;
use super::{FORM_TYPE, Server, TRANSCRIPTIONS, file, form, serve_command};
use crate::harness::{A, Launch, Sandbox};

#[test]
fn the_key_guards_all_but_health_and_the_page() {
    for server in [Server::start("--api-key s3/cret="), Server::start_with("", &[("SENSEVOX_API_KEY", "s3/cret=")])] {
        for open in ["/health", "/", "/page.js", "/capture.js"] {
            server.get(open, &[]).ok();
        }
        for guarded in
            ["/v1/models", "/v1/models/x", "/metrics", "/v1/realtime", TRANSCRIPTIONS, "/v1/convert", "/nowhere"]
        {
            server.get(guarded, &[]).refuses(401, "API key");
        }
        server.post(&file("cases/a.wav"), &[]).refuses(401, "API key");
        for wrong in ["Bearer s3/cret", "Bearer s3/cret==", "Bearer ", "s3/cret=", "Basic s3/cret="] {
            server.get("/v1/models", &[("Authorization", wrong)]).refuses(401, "API key");
        }
        let key = ("Authorization", "Bearer s3/cret=");
        let answer =
            server.call("POST", TRANSCRIPTIONS, &[key, ("Content-Type", FORM_TYPE)], &form(&file("cases/a.wav"), &[]));
        assert_eq!(answer.json()["text"], A);

        let as_a_browser = |protocols| Socket::open_with(&server, &[("Sec-WebSocket-Protocol", protocols)]).err();
        assert_eq!(Socket::open_with(&server, &[key]).err(), None);
        assert_eq!(as_a_browser("realtime, openai-insecure-api-key.s3%2Fcret%3D"), None);
        assert_eq!(as_a_browser("realtime, openai-insecure-api-key.other"), Some(401));
        assert_eq!(as_a_browser("realtime"), Some(401));
    }
}

#[test]
fn listening_beyond_loopback_without_a_key_is_warned_of() {
    // The missing model ends each run before it serves anyone.
    let sandbox = Sandbox::new();
    let warns = |line| {
        let run = serve_command(&sandbox, &format!("-m gone.gguf {line}")).finish().fails(1, "gone.gguf");
        run.stderr.lines().any(|line| line.starts_with("warning:") && line.contains("--api-key"))
    };
    assert!(warns("--host 0.0.0.0"));
    assert!(!warns("--host 0.0.0.0 --api-key secret") && !warns(""));
}

#[test]
fn the_wyoming_port_follows_the_host_and_says_that_it_has_no_key() {
    let sandbox = Sandbox::new();
    let start = |line| serve_command(&sandbox, &format!("-m gone.gguf --api-key secret --wyoming 0 {line}")).finish();
    start("--host 0.0.0.0").says("warning:", "no key, so anyone who can reach 0.0.0.0:");
    start("").says("the Wyoming protocol", "no key, so anyone who can reach 127.0.0.1:");
}

#[test]
fn other_origins_are_refused_unless_allowed() {
    let server = Server::start("--allow-origin HTTPS://friend.test:443/");
    let body = form(&file("cases/a.wav"), &[]);
    let post = |origin| server.call("POST", TRANSCRIPTIONS, &[("Origin", origin), ("Content-Type", FORM_TYPE)], &body);
    for foreign in
        ["https://other.test", "http://friend.test", "https://friend.test.other.test", "http://127.0.0.1", "null"]
    {
        let refusal = post(foreign);
        refusal.refuses(403, "--allow-origin");
        assert!(!refusal.headers.contains_key("access-control-allow-origin"));
        assert_eq!(Socket::open_with(&server, &[("Origin", foreign)]).err(), Some(403));
    }
    let own = format!("http://{}", server.address);
    for welcome in [&own, "https://friend.test"] {
        let answer = post(welcome);
        assert_eq!(answer.headers["access-control-allow-origin"], welcome);
        assert_eq!(answer.json()["text"], A);
        assert_eq!(Socket::open_with(&server, &[("Origin", welcome)]).err(), None);
    }
}

#[test]
fn a_name_that_points_here_counts_as_ours_only_with_a_key() {
    let from = |server: &Server, host: &str| {
        let origin = format!("http://{host}");
        server.get("/v1/models", &[("Host", host), ("Origin", &origin), ("Authorization", "Bearer secret")]).status
    };
    let (open, guarded) = (Server::start(""), Server::start("--api-key secret"));
    assert_eq!(["localhost:8040", "[::1]:8040", "other.test:8040"].map(|host| from(&open, host)), [200, 200, 403]);
    assert_eq!(from(&guarded, "other.test:8040"), 200);
}

#[test]
fn a_preflight_needs_no_key() {
    let server = Server::start("--api-key secret --allow-origin *");
    let asks = [("Access-Control-Request-Method", "POST"), ("Access-Control-Request-Headers", "authorization")];
    let answer = server.call("OPTIONS", TRANSCRIPTIONS, &[("Origin", "https://any.test"), asks[0], asks[1]], &[]);
    assert_eq!(answer.headers["access-control-allow-headers"], "authorization");
    assert_eq!(answer.ok(), "");
}

#[test]
fn no_field_names_a_file() {
    let server = Server::start("");
    server.sandbox.write("tmp/ж.txt", "Привет");
    server.post(server.sandbox.path("b.wav").to_str().unwrap().as_bytes(), &[]).refuses(400, "not audio");
    let fields = [("model", "b.wav"), ("vad", "b.wav"), ("hotwords", "tmp/ж.txt")];
    assert_eq!(server.post(&file("cases/a.wav"), &fields).json()["text"], A);
    assert!(server.process.await_log("cannot spell").contains("\"tmp/ж.txt\""));
}

#[test]
#[ignore = "needs ffmpeg"]
fn an_upload_cannot_make_ffmpeg_open_other_files_or_addresses() {
    let server = Server::start_with("", &[("PATH", &std::env::var("PATH").unwrap())]);
    let sandbox = &server.sandbox;
    let ffmpeg = |line: &str| -> Command {
        let mut command = sandbox.program("ffmpeg");
        command.args(["-v", "error", "-y"]).args(line.split(' '));
        command
    };
    // Beside the server's copy of the upload, where a relative name would find it.
    ffmpeg("-i a.wav -c:a aac tmp/private.ts").finish().exits(0);
    let private = std::fs::read(sandbox.path("tmp/private.ts")).unwrap();
    assert_eq!(server.post(&private, &[]).json()["text"], A, "uploads do reach ffmpeg");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = format!("http://{}/private.ts", listener.local_addr().unwrap());
    let path = sandbox.path("tmp/private.ts").display().to_string();
    let concat = |target: &str| format!("ffconcat version 1.0\nfile {target}\n");
    let hls = |target: &str| format!("#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:5,\n{target}\n#EXT-X-ENDLIST\n");
    let dash = |target: &str| {
        format!(
            "<MPD profiles='urn:mpeg:dash:profile:isoff-on-demand:2011' type='static'><Period>\
             <AdaptationSet contentType='audio'><Representation id='0'><BaseURL>{target}</BaseURL></Representation>\
             </AdaptationSet></Period></MPD>\n"
        )
    };
    sandbox.write("tmp/list", concat("private.ts"));
    ffmpeg("-i tmp/list followed.wav").finish().exits(0);
    sandbox.run("followed.wav").prints(&[A]);

    for target in ["private.ts", &path, &address] {
        for list in [concat(target), hls(target), dash(target)] {
            // A large upload takes another way to ffmpeg, and a leading tag another way through its probe.
            for upload in [list.clone(), list.clone() + &"\n".repeat(3 << 20), format!("ID3\x04\0\0\0\0\0\0{list}")] {
                let error = server.post(upload.as_bytes(), &[]).refuses(400, "not audio or video");
                assert!(!error.to_string().contains("tmp"), "{error}");
            }
        }
    }
    assert!(listener.accept().is_err());
}
