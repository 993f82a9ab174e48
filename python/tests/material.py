"""The test data, and the installed command to compare the module with."""

import os
import subprocess
import sysconfig
import wave
from pathlib import Path

import numpy as np

CHECKOUT = Path(__file__).resolve().parents[2]
DATA = CHECKOUT / "tests/data"
STANDIN = DATA / "standin-tiny-q8.gguf"
A_WAV, B_WAV = DATA / "cases/a.wav", DATA / "cases/b.wav"
MIXED, TALK = DATA / "clips/mixed.flac", DATA / "clips/talk.flac"
A, B = "Hello world, please open the kitchen window.", "Good morning, thank you very much."
RATE = 16_000
COMMAND = Path(sysconfig.get_path("scripts"), "sensevox")
CAMPPLUS = "campplus_cn_en_common.pt"
# Only a test that hangs takes this long.
PATIENCE = 120


def asset(variable, name=""):
    return Path(os.environ[variable], name)


def command(*arguments, model=STANDIN):
    line = [COMMAND, "-q", "-m", model, "--backend=cpu", "--vad=energy", *arguments]
    return subprocess.check_output(line, timeout=PATIENCE)


def pcm(path):
    with wave.open(str(path)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2")


def silence(seconds):
    return np.zeros(seconds * RATE, "<i2")


def write_wav(path, samples, rate=RATE):
    with wave.open(str(path), "wb") as file:
        file.setparams((1 if samples.ndim == 1 else samples.shape[1], 2, rate, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return path


def texts(results):
    return [result.text for result in results]
