"""Each setting gives one result, whether it is a flag, a key of the defaults, a keyword, a field or an event."""

import json
import re
import socket
import subprocess
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import sensevox
from material import A_WAV, B_WAV, COMMAND, DATA, MIXED, PATIENCE, RATE, STANDIN, asset, command, pcm, write_wav
from sensevox import _settings
from websockets.sync.client import connect

SPANISH = DATA / "clips/es.flac"
# The settings, their flags, and the recording. Spanish goes to Whisper.
CASES = [
    ({"language": "zh-HK"}, "-l yue --chinese traditional", MIXED),
    ({"language": "zh-TW"}, "-l zh --chinese traditional", MIXED),
    ({"language": ["English", "ja_JP"]}, "-l en,ja", MIXED),
    ({"translate": True}, "--translate", SPANISH),
    ({"prompt": "hola"}, "--prompt hola", SPANISH),
    ({"beam_size": 3}, "--beam-size 3", MIXED),
    ({"chinese": "traditional"}, "--chinese traditional", MIXED),
    ({"hotwords": ["kitchen", "ᚠᚢᚦ"]}, "--hotword kitchen --hotword ᚠᚢᚦ", MIXED),
    ({"itn": False}, "--no-itn", MIXED),
    ({"cmvn": False}, "--no-cmvn", MIXED),
    ({"keep_tags": True}, "--keep-tags", MIXED),
    ({"ids": True}, "--ids", MIXED),
    ({"vad_maxseg": 1500}, "--vad-maxseg 1500", MIXED),
    ({"vad_silence": 5000}, "--vad-silence 5000", MIXED),
    ({"diarize": True}, "--diarize", MIXED),
    ({"speakers": 2}, "--speakers 2", MIXED),
    ({"start": 3, "end": 9.5}, "--start 3 --end 0:09.5", MIXED),
    ({"track": 1}, "--track 1", DATA / "cases/tracks.mp4"),
    ({"split_channels": True}, "--split-channels", Path("stereo.wav")),
    ({"raw_format": "mulaw"}, "--raw-format mulaw", A_WAV),
    ({"max_line_width": 12}, "--max-line-width 12", MIXED),
    ({"max_lines": 1, "max_line_width": 20}, "--max-lines 1 --max-line-width 20", MIXED),
    ({"max_cue_seconds": 1.5}, "--max-cue-seconds 1.5", MIXED),
    ({"max_cps": 5}, "--max-cps 5", MIXED),
    ({"min_cue_seconds": 5}, "--min-cue-seconds 5", MIXED),
    ({"min_gap": 3}, "--min-gap 3", MIXED),
    ({"frame_rate": 23.976}, "--frame-rate 24000/1001", MIXED),
    ({"speaker_labels": "none", "speakers": 2}, "--speaker-labels none --speakers 2", MIXED),
    ({"highlight_words": True}, "--highlight-words", MIXED),
]
LIVE = _settings.Recognition.__optional_keys__ | _settings.Tokens.__optional_keys__


@contextmanager
def server(model):
    """Gives its two addresses, for HTTP and for Wyoming."""
    line = [COMMAND, "serve", "--port=0", "--wyoming=0", "--partial-ms=0", "-m", model, "--backend=cpu", "--vad=energy"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            log = ""
            while "listening on" not in log and process.poll() is None:
                log += process.stderr.readline()
            yield [re.search(rf"{scheme}://(\S+)", log)[1] for scheme in ("http", "tcp")]
        finally:
            process.kill()


def post(address, audio, **fields):
    def part(name, content):
        return f"--edge\r\nContent-Disposition: form-data; name={name}\r\n\r\n".encode() + content + b"\r\n"

    lists = {name: value if isinstance(value, list) else [value] for name, value in fields.items()}
    parts = [part(f'"{name}"', str(item).encode()) for name, items in lists.items() for item in items]
    body = b"".join([*parts, part('"file"; filename="x"', audio.read_bytes()), b"--edge--\r\n"])
    headers = {"Content-Type": "multipart/form-data; boundary=edge"}
    request = urllib.request.Request(f"http://{address}/v1/audio/transcriptions", body, headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=PATIENCE) as answer:
        return answer.read().decode()


def over_websocket(address, samples, settings):
    with connect(f"ws://{address}/v1/realtime?intent=transcription", proxy=None) as session:
        update = {"turn_detection": None, "input_audio_transcription": settings}
        session.send(json.dumps({"type": "session.update", "session": update}))
        session.send(samples.tobytes())
        session.send(json.dumps({"type": "input_audio_buffer.commit"}))
        events = iter(lambda: json.loads(session.recv(PATIENCE)), None)
        return next(event for event in events if event["type"].endswith(("completed", "error")))["transcript"]


def over_wyoming(address, samples, language):
    def event(kind, data, payload=b""):
        return json.dumps({"type": kind, "data": data, "payload_length": len(payload)}).encode() + b"\n" + payload

    with socket.create_connection(address.split(":"), PATIENCE) as connection, connection.makefile("rb") as answers:
        chunk = event("audio-chunk", {"rate": RATE, "width": 2, "channels": 1}, samples.tobytes())
        connection.sendall(event("transcribe", {"language": language}) + chunk + event("audio-stop", {}))
        for head in map(json.loads, answers):
            data = head.get("data") or json.loads(answers.read(head.get("data_length", 0)) or "{}")
            if head["type"] == "transcript":
                return data["language"]


def as_toml(settings):
    def line(name, value):
        key = {"hotwords": "hotword"}.get(name, name)
        return f"no-{key} = true" if value is False else f"{key} = {json.dumps(value)}"

    return "\n".join(line(name, value) for name, value in settings.items())


def outcome(whole, subtitles):
    """Each front end words its warnings, and knows the input by a name of its own."""
    return whole["segments"], whole.get("turns"), len(whole.get("warnings", [])), subtitles


def test_every_setting_of_a_request_has_a_case():
    groups = [_settings.Segments, _settings.Speakers, _settings.Input, _settings.Subtitles]
    assert {name for case in CASES for name in case[0]} == LIVE.union(*(group.__optional_keys__ for group in groups))


@pytest.mark.parametrize(("settings", "flags", "audio"), CASES, ids=[case[1] for case in CASES])
def test_all_front_ends_agree(settings, flags, audio, speaker_model):
    write_wav("stereo.wav", np.stack([pcm(A_WAV)[: 3 * RATE], pcm(B_WAV)[: 3 * RATE]], axis=1))
    path = asset("SENSEVOX_WHISPER_TINY") if audio == SPANISH else STANDIN

    def from_command(*arguments):
        whole, subtitles = (command(audio, *arguments, shorthand, model=path) for shorthand in ("--json", "--srt"))
        return outcome(json.loads(whole), subtitles.decode())

    expected = from_command(*flags.split())
    assert expected != from_command()
    if not settings.keys() & {"start", "raw_format"}:
        Path("defaults.toml").write_text(as_toml(settings), "utf-8")
        assert from_command("--config=defaults.toml") == expected

    style = {name: value for name, value in settings.items() if name in _settings.Subtitles.__optional_keys__}
    options = {name: value for name, value in settings.items() if name not in style}
    result = sensevox.load(path, backend="cpu", vad="energy").transcribe(audio, **options)
    assert outcome(result.to_dict(), result.to_srt(**style)) == expected

    with server(path) as (http, wyoming):
        whole, subtitles = (post(http, audio, response_format=name, **settings) for name in ("sensevox_json", "srt"))
        assert outcome(json.loads(whole), subtitles) == expected
        if settings.keys() <= LIVE:
            uncut = json.loads(command(A_WAV, "--json", "--vad=none", *flags.split(), model=path))
            assert over_websocket(http, pcm(A_WAV), settings) == uncut["text"]
        if isinstance(settings.get("language"), str):
            assert over_wyoming(wyoming, pcm(A_WAV), settings["language"]) == flags.split()[1]
