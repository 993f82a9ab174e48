//! `--mic`, with a PulseAudio server of the test's own that has only null sinks.

use std::process::Command;

use crate::harness::{A, B, EXECUTABLE, Launch, Resident, Sandbox, defaults};

struct Room {
    sandbox: Sandbox,
    server: Option<Resident>,
}

impl Room {
    fn new() -> Self {
        let mut room = Self { sandbox: Sandbox::new(), server: None };
        let socket =
            format!("module-native-protocol-unix auth-anonymous=1 socket={}", room.sandbox.path("socket").display());
        let mut server = room.within(room.sandbox.program("pulseaudio"));
        server.args(["-n", "--daemonize=no", "--exit-idle-time=-1", "--log-level=info", "--log-target=stderr"]);
        for module in
            ["module-null-sink sink_name=desk norewinds=1", "module-null-sink sink_name=hall norewinds=1", &socket]
        {
            server.args(["-L", module]);
        }
        room.server.insert(server.start()).await_log("Daemon startup complete");
        room.tool("pactl set-default-source desk.monitor");
        room
    }

    fn within(&self, mut command: Command) -> Command {
        command.envs(["HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"].map(|name| (name, self.sandbox.path(""))));
        command.env("DBUS_SESSION_BUS_ADDRESS", "disabled:").env_remove("PULSE_RUNTIME_PATH");
        command.env("PULSE_SERVER", format!("unix:{}", self.sandbox.path("socket").display()));
        command
    }

    fn tool(&self, line: &str) {
        self.within(self.sandbox.program("sh")).args(["-c", line]).finish().exits(0);
    }

    fn listen(&self, line: &str) -> Resident {
        let run = self.within(self.sandbox.command(line)).start();
        run.await_log("listening to");
        run
    }
}

#[test]
fn without_a_sound_server_it_says_what_to_do() {
    let room = Room { sandbox: Sandbox::new(), server: None };
    room.within(room.sandbox.command("--mic")).finish().fails(1, "cannot reach PulseAudio or PipeWire");
    assert_eq!(room.within(room.sandbox.bare("devices --json")).finish().json()["microphones"], serde_json::json!([]));
    room.sandbox.run("--mic a.wav").fails(2, "cannot be used with");
}

#[test]
#[ignore = "needs pulseaudio"]
fn it_follows_the_default_or_a_named_input_until_ctrl_c() {
    let room = Room::new();
    let devices = room.within(room.sandbox.bare("devices")).finish().exits(0).stdout;
    assert!(devices.contains("Microphone: desk.monitor (default)\n") && devices.contains("Microphone: hall.monitor\n"));
    room.within(room.sandbox.command("--mic=kitchen")).finish().fails(1, "no sound input is called \"kitchen\"");
    room.within(room.sandbox.command("--mic=monitor")).finish().fails(1, "desk.monitor, hall.monitor");

    let (desk, hall) = (room.listen("--mic --format segments"), room.listen("--mic=HALL -o notes.txt"));
    room.tool("paplay -d hall b.wav && paplay -d desk a.wav");
    assert_eq!(serde_json::from_str::<serde_json::Value>(&desk.line()).unwrap()["text"], A);
    desk.stop("INT").prints(&[]);
    hall.stop("TERM").prints(&[]);
    assert_eq!(room.sandbox.read("notes.txt"), format!("{B}\n"));
}

#[test]
#[ignore = "needs pulseaudio"]
fn once_ends_after_one_utterance_even_if_that_is_cut_for_its_length() {
    let room = Room::new();
    room.sandbox.run("a.wav --once").fails(2, "--once");
    let (whole, cut) = (room.listen("--mic --once"), room.listen("--mic --once --vad-maxseg 3000"));
    room.tool("paplay -d desk a.wav && sleep 2 && paplay -d desk b.wav");
    whole.close().prints(&[A]);
    let lines = cut.close().exits(0).stdout.to_lowercase();
    assert!(lines.lines().count() == 2 && lines.contains("hello") && lines.contains("window"), "{lines}");
}

#[test]
#[ignore = "needs pulseaudio"]
fn an_input_that_goes_away_is_an_error_and_keeps_the_text() {
    let mut room = Room::new();
    let run = room.listen("--mic -o notes.txt");
    room.tool("paplay -d desk a.wav");
    room.server = None;
    run.close().fails(1, "the sound input has stopped");
    assert_eq!(room.sandbox.read("notes.txt"), format!("{A}\n"));
}

#[test]
#[ignore = "needs pulseaudio and util-linux's script"]
fn a_terminal_shows_the_words_of_the_open_segment() {
    let room = Room::new();
    // No silence is long enough to end the segment, and the text goes to a file: only the preview can show it.
    let line = format!("exec {EXECUTABLE} {} --mic --vad-silence 30000 -o notes.txt", defaults().join(" "));
    let mut terminal = room.within(room.sandbox.program("script"));
    let mut run = terminal.env("TERM", "xterm").args(["-qefc", &line, "screen"]).start();
    while !run.line().contains("listening to") {}
    let has_shown = || room.sandbox.read("screen").contains("Hello world");
    assert!((0..5).any(|_| (room.tool("paplay -d desk a.wav"), has_shown()).1));
    run.send("\x03");
    run.close().exits(0);
    assert!(room.sandbox.read("notes.txt").starts_with("Hello world"));
}
