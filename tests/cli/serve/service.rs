//! The Dockerfile and the systemd unit, as far as they can be run without a container engine or systemd.

use std::process::Command;

use super::{FORM_TYPE, Server, TRANSCRIPTIONS, file, form};
use crate::harness::{A, EXECUTABLE, Launch, Sandbox, checkout, defaults};

const UNIT: &str = "examples/sensevox.service";

/// What follows `keyword` on the line that it begins.
fn directive(name: &str, keyword: &str) -> String {
    let text = std::fs::read_to_string(checkout(name)).unwrap();
    text.lines().find_map(|line| line.trim().strip_prefix(keyword)).unwrap().to_owned()
}

fn docker_words(keyword: &str) -> Vec<String> {
    serde_json::from_str(&directive("Dockerfile", keyword)).unwrap()
}

fn start(mut command: Command, sandbox: Sandbox) -> Server {
    let process = command.args(["--port", "0"]).args(defaults()).env("SENSEVOX_API_KEY", "secret").start();
    let mut server = Server::listening(process, sandbox);
    server.address = server.address.replace("0.0.0.0", "127.0.0.1");
    server
}

#[test]
#[ignore = "needs curl"]
fn the_containers_health_check_follows_its_server() {
    let (sandbox, entry_point) = (Sandbox::new(), docker_words("ENTRYPOINT "));
    assert_eq!(entry_point[0], "sensevox");
    let mut command = sandbox.program(EXECUTABLE);
    command.args(&entry_point[1..]);
    let server = start(command, sandbox);
    let check = docker_words("CMD ");
    let mut health = server.sandbox.program(&check[0]);
    health.args(check[1..].iter().map(|word| word.replace("127.0.0.1:8040", &server.address)));
    assert_eq!(health.finish().json()["status"], "ok");
    server.process.stop("TERM").exits(0);
    assert!(!health.status().unwrap().success());
}

#[test]
#[ignore = "needs systemd-analyze"]
fn the_unit_is_valid_and_its_command_serves() {
    let (sandbox, installed) = (Sandbox::new(), "/usr/local/bin/sensevox");
    sandbox.write("sensevox.service", std::fs::read_to_string(checkout(UNIT)).unwrap().replace(installed, EXECUTABLE));
    // A key that it does not know is only a warning.
    let verdict = sandbox.program("systemd-analyze").args(["verify", "./sensevox.service"]).finish().exits(0);
    assert!(!verdict.stderr.contains("sensevox.service"), "{verdict:?}");

    let line = directive(UNIT, "ExecStart=").replace("$SENSEVOX_OPTIONS", "--max-queue 1");
    let command = sandbox.bare(line.strip_prefix(installed).unwrap());
    let server = start(command, sandbox);
    let headers = [("Content-Type", FORM_TYPE), ("Authorization", "Bearer secret")];
    let answer = server.call("POST", TRANSCRIPTIONS, &headers, &form(&file("cases/a.wav"), &[]));
    assert_eq!(answer.json()["text"], A);
    let wrong_options = directive(UNIT, "RestartPreventExitStatus=").parse().unwrap();
    server.sandbox.bare("serve --max-queue 0").finish().exits(wrong_options);
}
