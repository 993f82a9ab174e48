"""Streams, batches and live sessions."""

import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import sensevox
from material import A_WAV, B_WAV, MIXED, PATIENCE, RATE, A, B, pcm, silence, texts


def test_a_stream_gives_the_same_segments(model):
    assert list(model.stream(MIXED)) == model.transcribe(MIXED).segments


def test_progress_rises_to_the_length_and_a_fault_in_its_callback_ends_the_call(model):
    calls = []
    duration = model.transcribe(MIXED, on_progress=lambda *call: calls.append(call)).duration
    worked, totals = zip(*calls, strict=True)
    assert list(worked) == sorted(set(worked))
    assert [worked[-1], *set(totals)] == pytest.approx([duration, duration], abs=0.05)
    with pytest.raises(ZeroDivisionError):
        list(model.stream(MIXED, on_progress=lambda seconds, _: seconds / 0))


def test_a_stream_checks_its_arguments_at_once(model):
    with pytest.raises(ValueError, match="xx"):
        model.stream(A_WAV, language="xx")
    with pytest.raises(FileNotFoundError):
        model.stream("missing.wav")


def test_a_stream_does_not_wait_for_a_pipe_that_pauses(model):
    Path("a.pcm").write_bytes(np.concatenate([pcm(A_WAV), silence(3)]).tobytes())
    with subprocess.Popen(["cat", "a.pcm", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        segments = model.stream(writer.stdout, sample_rate=RATE, raw_format="s16le")
        with ThreadPoolExecutor() as pool:
            try:
                assert pool.submit(next, segments).result(PATIENCE).text == A
            finally:
                writer.stdin.close()
        assert list(segments) == []


def test_closing_a_stream_ends_an_endless_input(model):
    Path("a.pcm").write_bytes(np.concatenate([pcm(A_WAV), silence(2)]).tobytes())
    os.mkfifo("pipe")
    with subprocess.Popen(["sh", "-c", "while cat a.pcm; do :; done > pipe"]) as writer:
        segments = model.stream("pipe", sample_rate=RATE, raw_format="s16le")
        assert texts(itertools.islice(segments, 3)) == [A] * 3
        segments.close()
        writer.wait(PATIENCE)


def test_many_keep_their_order(model):
    with A_WAV.open("rb") as file:
        inputs = [MIXED, *[A_WAV, B_WAV.read_bytes(), pcm(A_WAV)] * 10, file]
        results = texts(model.transcribe_many(inputs, sample_rate=RATE))
    assert results == [model.transcribe(MIXED).text, *[A, B, A] * 10, A]
    assert list(model.transcribe_many([])) == []
    assert texts(model.transcribe_many(np.array([A_WAV, B_WAV]))) == [A, B]


def test_many_take_their_inputs_as_they_go(model):
    assert texts(itertools.islice(model.transcribe_many(itertools.cycle([A_WAV, B_WAV])), 5)) == [A, B, A, B, A]


def test_a_bad_input_among_many(model):
    inputs = [A_WAV, "missing.wav", b"", B_WAV]
    first, missing, empty, last = model.transcribe_many(inputs, return_exceptions=True)
    assert (first.text, type(missing), type(empty), last.text) == (A, FileNotFoundError, sensevox.AudioError, B)
    results = model.transcribe_many(inputs)
    assert next(results).text == A
    with pytest.raises(FileNotFoundError):
        next(results)


@pytest.mark.parametrize("one", ["a.wav", A_WAV, b"RIFF", np.zeros(9), np.zeros((900, 2)), sys.stdin])
def test_many_refuse_one(model, one):
    with pytest.raises(TypeError, match="use `transcribe`"):
        model.transcribe_many(one)


@pytest.mark.parametrize("form", ["int16", "float", "stereo", "bytes"])
def test_live(model, form):
    samples = np.concatenate([pcm(A_WAV), silence(2), pcm(B_WAV)[: -RATE // 4]])
    samples = samples[: len(samples) // 777 * 777 + 2]
    forms = {
        "int16": samples,
        "float": samples / 32768,
        "stereo": np.stack([samples] * 2, 1),
        "bytes": samples.tobytes(),
    }
    live, audio = model.live(RATE), forms[form]
    assert live.partial() is None
    ended = [segment for start in range(0, len(audio), 777) for segment in live.push(audio[start : start + 777])]
    assert texts(ended) == [A]
    assert live.partial().text.startswith("Good morning")
    [last] = live.commit()
    assert last.text == B and last.words[0].start > len(pcm(A_WAV)) / RATE + 2
    assert live.commit() == []


def test_live_survives_wrong_samples(model):
    live, samples = model.live(RATE, itn=False), pcm(A_WAV)
    ended = live.push(samples[:RATE])
    with pytest.raises(sensevox.AudioError, match="finite"):
        live.push(np.full(99, np.inf))
    for wrong in ["a.wav", memoryview(np.zeros(99))]:
        with pytest.raises(TypeError, match="array or bytes"):
            live.push(wrong)
    assert texts(ended + live.push(samples[RATE:]) + live.commit()) == [model.transcribe(A_WAV, itn=False).text]
    with pytest.raises(TypeError, match="'diarize'"):
        model.live(RATE, diarize=True)
