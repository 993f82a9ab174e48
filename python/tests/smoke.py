"""Transcribes with the installed module and command, in an environment that holds nothing else. It runs on any system."""

import importlib.metadata
import importlib.util
import json
import subprocess
import sysconfig
from pathlib import Path

import sensevox

DATA = Path(__file__).resolve().parents[2] / "tests/data"
MODEL, AUDIO = DATA / "standin-tiny-q8.gguf", DATA / "cases/a.wav"
SAID = "Hello world, please open the kitchen window."

assert importlib.util.find_spec("numpy") is None
assert Path(sensevox.__file__).with_name("py.typed").exists()
assert sensevox.__version__ == importlib.metadata.version("sensevox")

model = sensevox.load(MODEL, backend="cpu", vad="energy")
result = model.transcribe(AUDIO)
assert result.text == model.transcribe(AUDIO.read_bytes()).text == SAID, result
live = model.live(16_000)
assert [segment.text for segment in live.push(AUDIO.read_bytes()[44:]) + live.commit()] == [SAID]

command = [Path(sysconfig.get_path("scripts"), "sensevox"), AUDIO, "-m", MODEL, "--backend=cpu", "--vad=energy"]
assert json.loads(subprocess.check_output([*command, "--format=json"])) == result.to_dict()
print(f"{sensevox.__file__}: {result.text}")
