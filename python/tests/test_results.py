"""Results and options agree with the command line's."""

import json
import pickle
import shutil
from pathlib import Path

import pytest
import sensevox
from material import A_WAV, DATA, MIXED, STANDIN, A, asset, command

FORMATS = ["docx", "csv", "txt", "md", "html", "srt", "vtt", "ass", "lrc", "tsv", "json", "jsonl", "segments", "rttm"]


def assert_same_formats(result, audio, *flags, model=STANDIN, formats=FORMATS, **style):
    command(audio, *flags, "--output-dir=theirs", "--format", ",".join(formats), model=model)
    Path("ours").mkdir()
    for format in formats:
        name = f"{Path(audio).stem}.{format}"
        result.save(f"ours/{name}", **style)
        assert Path("ours", name).read_bytes() == Path("theirs", name).read_bytes(), format


def test_fields_are_the_json(model):
    result, expected = model.transcribe(MIXED), json.loads(command(MIXED, "--format=json"))
    assert result.to_dict() == expected
    assert (result.text, result.language, result.duration) == tuple(map(expected.get, ["text", "language", "duration"]))
    assert len(result.segments) == len(expected["segments"]) > 1
    for segment, values in zip(result.segments, expected["segments"], strict=True):
        assert segment.words == [sensevox.Word(**word) for word in values.pop("words")]
        assert {key: getattr(segment, key) for key in values.keys() - {"id"}} | {"id": values["id"]} == values
    assert (result.turns, result.warnings, model.family, model.backend) == ([], [], "sensevoice", "cpu")


def test_every_format_has_the_commands_bytes(model):
    result = model.transcribe(MIXED)
    assert_same_formats(result, MIXED, formats=FORMATS[:-1])
    assert result.to_srt().encode() == command(MIXED, "--srt")
    assert result.to_vtt().encode() == command(MIXED, "--format=vtt")
    assert result.to_format("html").encode() == command(MIXED, "--format=html")


def test_replacements_are_those_of_a_file(model):
    Path("fixes.txt").write_text("hello => hi\nthe =>\n")
    result = model.transcribe(MIXED, replace={"hello": "hi", "the": ""})
    assert result != model.transcribe(MIXED)
    assert result.to_dict() == json.loads(command(MIXED, "--format=json", "--replace=fixes.txt"))


def test_options_given_to_load_are_defaults():
    model = sensevox.load(STANDIN, backend="cpu", vad="none", threads=1, itn=False)
    assert model.transcribe(A_WAV).to_dict() == json.loads(command(A_WAV, "--format=json", "--vad=none", "--no-itn"))
    assert model.transcribe(A_WAV, itn=True).text == A


def test_results_can_be_pickled_and_do_not_change(model):
    result = model.transcribe(A_WAV)
    result.to_dict()["text"] = ""
    copy = pickle.loads(pickle.dumps(result))
    assert (copy, copy.text, copy.to_srt()) == (result, A, result.to_srt())
    assert pickle.loads(pickle.dumps(result.segments)) == result.segments


def test_vulkan():
    device = sensevox.devices()[0]
    model = sensevox.load(STANDIN, backend="vulkan", device=device.index, kernels="portable", vad="energy")
    assert (model.transcribe(A_WAV).text, model.backend) == (A, "vulkan")


@pytest.mark.shared
def test_speakers_on_a_model_that_was_loaded_without_them(speaker_model, monkeypatch):
    talk, folder = asset("SENSEVOX_SHARED", "speakers/libri-short.opus"), asset("SENSEVOX_WHISPER_TINY")
    Path("whisper").symlink_to(folder)
    model = sensevox.load("whisper", backend="cpu", vad="energy")
    before = model.transcribe(talk)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    result = model.transcribe(talk, diarize=True)
    assert {segment.speaker for segment in result.segments} == {"Speaker 1", "Speaker 2"}
    assert {turn.speaker for turn in result.turns} == {"Speaker 1", "Speaker 2"}
    assert_same_formats(result, talk, "--diarize", model=folder)
    assert model.transcribe(talk) == before


def test_voices_and_counts(speaker_model, model):
    voice = model.voice("Ada", A_WAV)
    assert voice.name == "Ada"
    assert [segment.speaker for segment in model.transcribe(A_WAV, voices=[voice]).segments] == ["Ada"]
    for count, flag in [(2, "2"), ((1, 3), "1-3")]:
        expected = json.loads(command(MIXED, "--format=json", "--speakers", flag))
        assert model.transcribe(MIXED, speakers=count).to_dict() == expected


def test_only_speakers_need_the_speaker_model(model):
    assert model.transcribe(A_WAV, diarize=False, speakers=2).text == A
    with pytest.raises(sensevox.ModelError, match="campplus.*cache cannot be written"):
        model.transcribe(A_WAV, diarize=True)
    assert model.transcribe(A_WAV).text == A


def test_the_default_model_stays_the_same_when_speakers_join_it(cache, speaker_model, caplog):
    # The full stand-in has the size of the default model, so the cache takes it for that.
    shutil.copy(asset("SENSEVOX_STANDINS", "standin-full-q8.gguf"), cache / "sensevoice-small-q8.gguf")
    (cache / "whisper-tiny").symlink_to(asset("SENSEVOX_WHISPER_TINY"))
    model = sensevox.load(backend="cpu", vad="energy")
    assert model.transcribe(A_WAV, diarize=True).segments[0].speaker == "Speaker 1"
    assert (model.family, caplog.messages) == ("sensevoice", [])


def test_the_language_chooses_the_model_for_each_call(cache):
    (cache / "sensevoice-small-q8.gguf").symlink_to(asset("SENSEVOX_STANDINS", "standin-full-q8.gguf"))
    (cache / "whisper-tiny").symlink_to(asset("SENSEVOX_WHISPER_TINY"))
    (cache / "parakeet").mkdir()
    shutil.copy(DATA / "seeded/parakeet-q8.gguf", cache / "parakeet")
    model = sensevox.load(backend="cpu", vad="energy")
    assert model.transcribe(DATA / "clips/es.flac").model == "parakeet"
    assert model.transcribe(A_WAV).model == "sensevoice"
    assert model.transcribe(A_WAV, language="de").model == "parakeet"
