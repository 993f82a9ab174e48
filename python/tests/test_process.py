"""Threads, signals, forks and exits."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from material import A_WAV, B_WAV, COMMAND, PATIENCE, RATE, STANDIN, A, B, pcm, silence, texts

PRELUDE = f"""
import itertools, os, signal, sys, threading, sensevox
# A shell's background job starts with this signal ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
model = sensevox.load({str(STANDIN)!r}, backend="cpu", vad="energy")
a, raw = {str(A_WAV)!r}, dict(sample_rate=16000, raw_format="s16le")
"""


def python(script):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-Iu", "-c", PRELUDE + script], text=True, **pipes)


def outcome(process):
    """Its standard input stays open meanwhile."""
    with process:
        try:
            return process.wait(PATIENCE), process.stdout.read(), process.stderr.read()
        finally:
            process.kill()


def await_job(process):
    """The module names its threads."""
    deadline = time.monotonic() + PATIENCE
    while subprocess.run(f"grep -qsx sensevox-job /proc/{process.pid}/task/*/comm", shell=True, check=False).returncode:
        assert process.poll() is None and time.monotonic() < deadline


def test_threads_share_a_model(model):
    with ThreadPoolExecutor(8) as pool:
        assert texts(pool.map(model.transcribe, [A_WAV, B_WAV] * 16)) == [A, B] * 16


def test_threads_may_all_be_first_to_ask_for_speakers(speaker_model, model):
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda diarize: model.transcribe(A_WAV, diarize=diarize), [False, True] * 2)
    assert [result.segments[0].speaker for result in results] == [None, "Speaker 1"] * 2


def test_other_threads_run_meanwhile():
    # The call can end only if the other thread runs while it waits.
    os.mkfifo("pipe")
    script = """
def write():
    with open("pipe", "wb") as pipe:
        pipe.write(open(a, "rb").read())
threading.Thread(target=write).start()
print(model.transcribe("pipe").text)
"""
    assert outcome(python(script)) == (0, f"{A}\n", "")


@pytest.mark.parametrize(
    "endless",
    [
        "model.transcribe('/dev/zero', **raw)",
        "model.transcribe('pipe')",
        "model.transcribe(sys.stdin.buffer)",
        "list(model.stream('pipe'))",
        "list(model.transcribe_many(itertools.repeat(a)))",
        "[live.push(speech) for _ in itertools.count()]",
    ],
)
def test_ctrl_c_interrupts_and_the_model_goes_on(endless):
    os.mkfifo("pipe")
    script = f"""
live, speech = model.live(16000), open(a, "rb").read() * 20
try:
    print("ready")
    {endless}
except KeyboardInterrupt:
    print(model.transcribe(a).text)
"""
    process = python(script)
    assert process.stdout.readline() == "ready\n"
    await_job(process)
    process.send_signal(signal.SIGINT)
    assert outcome(process) == (0, f"{A}\n", "")


def test_ctrl_c_ends_a_download(cache, monkeypatch):
    has_hung_up = threading.Event()

    class SlowHub(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            try:
                while True:
                    self.wfile.write(bytes(10_000))
                    time.sleep(0.05)
            except ConnectionError:
                has_hung_up.set()

    with ThreadingHTTPServer(("127.0.0.1", 0), SlowHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        process = python("try: sensevox.load('sensevoice')\nexcept KeyboardInterrupt: input()")
        try:
            assert process.stderr.readline().startswith("downloading sensevoice (254 MB")
            process.send_signal(signal.SIGINT)
            assert has_hung_up.wait(PATIENCE)
        finally:
            print(file=process.stdin, flush=True)
            hub.shutdown()
        assert outcome(process) == (0, "", "")


@pytest.mark.parametrize(
    "unfinished",
    [
        "results = model.transcribe_many(itertools.repeat(a)); next(results)",
        "segments = model.stream(sys.stdin.buffer)",
        "threading.Thread(target=lambda: model.transcribe('/dev/zero', **raw), daemon=True).start()",
    ],
)
def test_python_can_exit_in_the_middle(unfinished):
    assert outcome(python(f"{unfinished}\nprint(model.transcribe(a).text)")) == (0, f"{A}\n", "")


def test_a_fork_gets_an_error_and_can_load_its_own_model():
    script = f"""
import warnings
warnings.simplefilter("ignore")
live = model.live(16000)
if os.fork() == 0:
    for use in [lambda: model.transcribe(a), live.commit]:
        try:
            use()
        except sensevox.BackendError as error:
            print("after a fork" in str(error))
    model = sensevox.load({str(STANDIN)!r}, backend="cpu", vad="energy")
else:
    assert os.wait()[1] == 0
print(model.transcribe(a).text)
"""
    assert outcome(python(script)) == (0, f"True\nTrue\n{A}\n{A}\n", "")


def test_the_command_is_the_real_one():
    assert not Path(COMMAND).read_bytes().startswith(b"#!")
    assert subprocess.run([COMMAND, "--no-such-flag"], capture_output=True, check=False).returncode == 2
    line = [COMMAND, "-q", "-m", STANDIN, "--backend=cpu", "--vad=energy", f"--raw={RATE}", "-"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(np.concatenate([pcm(A_WAV), silence(3)]).tobytes())
        process.stdin.flush()
        assert process.stdout.readline().decode() == f"{A}\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 130
