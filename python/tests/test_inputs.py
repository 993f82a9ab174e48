"""Every kind of input, and what is said about wrong ones."""

import io
import json
import logging
import os
import pickle
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import sensevox
from material import A_WAV, B_WAV, DATA, RATE, STANDIN, A, B, command, pcm, texts, write_wav


class Trickle:
    """Has only `read`, which gives little at a time and then raises `error`, if there is one."""

    def __init__(self, content, error=None):
        self.file, self.error = io.BytesIO(content), error

    def read(self, size=-1):
        block = self.file.read(min(size, 3001))
        if not block and self.error:
            raise self.error
        return block


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.m4a", "note.ogg"])
def test_paths_bytes_and_file_objects(model, name):
    path = DATA / "cases" / name
    expected, content = model.transcribe(path).segments, path.read_bytes()
    assert expected
    with path.open("rb") as file:
        for audio in [str(path), content, bytearray(content), memoryview(content), io.BytesIO(content), file]:
            assert model.transcribe(audio).segments == expected


def test_a_file_object_that_cannot_seek(model):
    assert model.transcribe(Trickle(A_WAV.read_bytes())).text == A
    with pytest.raises(ConnectionResetError):
        model.transcribe(Trickle(A_WAV.read_bytes()[:50_000], ConnectionResetError()))


def test_a_named_pipe(model):
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[A_WAV.read_bytes()], daemon=True).start()
    assert model.transcribe("pipe").text == A


def test_a_name_that_is_not_utf8(model):
    name = os.fsdecode(b"caf\xe9.wav")
    shutil.copy(A_WAV, name)
    assert model.transcribe(name).to_dict() == json.loads(command(name, "--format=json"))


def test_replacements_are_taken_as_they_are(model):
    assert model.transcribe(A_WAV, replace={"hello": '"# 1"', "#2": "x"}).text == A.replace("Hello", '"# 1"')


def test_headerless_audio(model):
    content = pcm(A_WAV).tobytes()
    assert model.transcribe(content, sample_rate=RATE, raw_format="s16le").text == A
    with pytest.raises(sensevox.AudioError, match="`sample_rate`.*`raw_format`"):
        model.transcribe(content, sample_rate=RATE)


@pytest.mark.parametrize("dtype", ["<i2", ">i2", "<f4", ">f4", "<f8"])
def test_arrays_equal_the_file(model, dtype):
    mono = (pcm(A_WAV) if "i" in dtype else pcm(A_WAV) / 32768).astype(dtype)
    expected, stereo = model.transcribe(A_WAV).segments, np.stack([mono, mono])
    for array in [mono, mono[None], mono[:, None], stereo, stereo.T, stereo.T.copy(), np.repeat(mono, 2)[::2]]:
        assert model.transcribe(array, sample_rate=RATE).segments == expected


def test_other_rates(model):
    samples = np.repeat(pcm(A_WAV), 3)
    result = model.transcribe(samples, sample_rate=np.int64(48_000))
    assert result.segments == model.transcribe(write_wav("fast.wav", samples, 48_000)).segments
    assert result.text == A


def test_a_part_of_an_array(model):
    samples = np.concatenate([pcm(A_WAV), pcm(B_WAV), pcm(A_WAV)])
    part = {"start": len(pcm(A_WAV)) / RATE, "end": (len(samples) - len(pcm(A_WAV))) / RATE}
    for array in [samples, np.stack([samples] * 2)]:
        [segment] = model.transcribe(array, sample_rate=RATE, **part).segments
        assert segment.text == B and segment.start >= part["start"]


def test_channels(model):
    a, b = pcm(A_WAV), pcm(B_WAV)
    call = np.stack([np.concatenate([a, 0 * b]), np.concatenate([0 * a, b])], axis=1)
    segments = model.transcribe(call, sample_rate=RATE, split_channels=True).segments
    assert [(segment.channel, segment.text) for segment in segments] == [(0, A), (1, B)]
    assert model.transcribe(call, sample_rate=RATE).segments == model.transcribe(write_wav("call.wav", call)).segments
    assert model.transcribe(np.stack([a] * 12), sample_rate=RATE, channel_axis=0).text == A


def test_silence_and_nothing(model):
    for array in [np.zeros(RATE), np.zeros(0)]:
        result = model.transcribe(array, sample_rate=RATE)
        assert (result.text, result.segments, result.to_srt()) == ("", [], "")


@pytest.mark.parametrize(
    ("audio", "keywords", "error", "message"),
    [
        (np.zeros(9), {}, ValueError, "`sample_rate=16000`"),
        (np.zeros(9), {"sample_rate": 16}, ValueError, "`sample_rate` must be whole hertz"),
        (np.zeros(9), {"sample_rate": "16000"}, ValueError, "`sample_rate` must be whole hertz"),
        (np.zeros((2, 2)), {"sample_rate": RATE}, sensevox.AudioError, "`channel_axis=0`"),
        (np.zeros((90, 90)), {"sample_rate": RATE}, sensevox.AudioError, r"shape \(90, 90\)"),
        (np.zeros((2, 900)), {"sample_rate": RATE, "channel_axis": 1}, sensevox.AudioError, "900 channels"),
        (np.zeros((2, 900)), {"sample_rate": RATE, "channel_axis": 2}, ValueError, "must be 0 or 1"),
        (np.zeros((1, 2, 900)), {"sample_rate": RATE}, sensevox.AudioError, "one dimension"),
        (np.zeros(9, "int32"), {"sample_rate": RATE}, TypeError, "not int32"),
        (np.full(9, 3000.0), {"sample_rate": RATE}, sensevox.AudioError, "divide 16-bit values"),
        (np.full((2, 99), np.nan), {"sample_rate": RATE}, sensevox.AudioError, "finite"),
        (np.zeros((2, 99)), {"sample_rate": RATE, "raw_format": "s16le"}, ValueError, "leave it out for an array"),
        (["a.wav"], {}, TypeError, "`transcribe_many`"),
        (None, {}, TypeError, "not NoneType"),
        (io.StringIO(), {}, TypeError, "'rb'"),
        ("missing.wav", {}, FileNotFoundError, "missing.wav"),
        (DATA, {}, IsADirectoryError, "data"),
        (b"", {}, sensevox.AudioError, "^the input is empty$"),
        (DATA / "clips/en.json", {}, sensevox.AudioError, "en.json: "),
        (A_WAV, {"start": 100}, sensevox.AudioError, "before `start`"),
        (A_WAV, {"start": 2, "end": 1}, ValueError, "`end` must come after `start`"),
        (A_WAV, {"langauge": "en"}, TypeError, "unexpected keyword argument 'langauge'"),
        (A_WAV, {"language": "xx"}, ValueError, "xx"),
        (A_WAV, {"language": 1}, TypeError, "`language` must be"),
        (A_WAV, {"translate": True}, ValueError, "cannot do `translate`"),
        (A_WAV, {"beam_size": -1}, ValueError, "`beam_size` must be"),
        (A_WAV, {"diarize": "no"}, TypeError, "`diarize` must be True or False, not 'no'"),
        (A_WAV, {"speakers": (3, 2)}, ValueError, "`speakers` must be"),
        (A_WAV, {"speakers": (1, 2, 3)}, ValueError, "`speakers` must be"),
        (A_WAV, {"vad_maxseg": 5}, ValueError, "`vad_maxseg` must be .* from 1000 to 120000, not '5'"),
        (A_WAV, {"replace": {"": "x"}}, ValueError, "`replace` cannot take"),
        (A_WAV, {"raw_format": "mp3"}, ValueError, "`raw_format` must be s16le, "),
    ],
)
def test_a_wrong_call_says_why_and_harms_nothing(model, audio, keywords, error, message):
    with pytest.raises(error, match=message) as raised:
        model.transcribe(audio, **keywords)
    assert "::" not in str(raised.value)
    assert pickle.loads(pickle.dumps(raised.value)).args == raised.value.args
    assert model.transcribe(B_WAV).text == B


@pytest.mark.parametrize(
    ("name", "keywords", "error", "message"),
    [
        ("ggml-base.bin", {}, sensevox.ModelError, "named whisper-base"),
        (A_WAV, {}, sensevox.ModelError, "a.wav"),
        (STANDIN, {"backend": "cuda"}, ValueError, "`backend` must be auto, cpu or vulkan, not 'cuda'"),
        (STANDIN, {"device": "cuda"}, TypeError, "`device` must be one or more whole numbers"),
        (STANDIN, {"device": 0}, ValueError, "for a GPU"),
        (STANDIN, {"backend": "vulkan", "device": 99}, (ValueError, sensevox.BackendError), "99"),
        (STANDIN, {"threads": 0}, ValueError, "`threads` must be"),
        (STANDIN, {"vad": "silero"}, ValueError, "`vad` takes fsmn"),
        (STANDIN, {"vad": STANDIN}, sensevox.ModelError, "give it as `model`"),
        (STANDIN, {"start": 1}, TypeError, "unexpected keyword argument 'start'"),
    ],
)
def test_a_wrong_load_says_why(name, keywords, error, message):
    with pytest.raises(error, match=message):
        sensevox.load(name, **{"backend": "cpu", "vad": "energy"} | keywords)


def test_a_wrong_format_leaves_the_file_alone(model):
    result = model.transcribe(shutil.copy(A_WAV, "a.wav"))
    with pytest.raises(ValueError, match="unknown format 'wav'; the formats are txt"):
        result.save("a.wav")
    with pytest.raises(ValueError, match="`diarize=True`"):
        result.save("a.rttm")
    assert not Path("a.rttm").exists()
    with pytest.raises(ValueError, match="`max_lines` must be"):
        result.to_srt(max_lines=0)
    assert Path("a.wav").read_bytes() == A_WAV.read_bytes()


def test_warnings_and_notes_are_logged(caplog):
    caplog.set_level(logging.INFO, "sensevox")
    model = sensevox.load(STANDIN, backend="cpu")
    assert "finding speech by its energy" in caplog.text
    Path("cut.wav").write_bytes(A_WAV.read_bytes()[:100_000])
    result = model.transcribe("cut.wav")
    assert result.warnings and caplog.messages[-1] == f"cut.wav: {result.warnings[-1]}"
    assert result.to_dict() == json.loads(command("cut.wav", "--format=json"))
    assert texts(model.stream(DATA / "cases/tracks.mp4"))
    assert "`track` chooses another" in caplog.messages[-1]
