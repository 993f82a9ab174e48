"""The Python blocks of docs/python.md, run in order as they are written. SENSEVOX_DOCS names an older manual."""

import io
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from material import A_WAV, B_WAV, CHECKOUT, DATA, asset, pcm

PAGE = Path(os.environ.get("SENSEVOX_DOCS", CHECKOUT / "docs"), "python.md")
PEERS = re.compile("^from (faster_whisper|funasr)", re.MULTILINE)


@pytest.mark.shared
def test_the_examples_work(cache, speaker_model, monkeypatch, capsys):
    (cache / "fsmn-vad.gguf").symlink_to(asset("SENSEVOX_SHARED", "fsmn-vad.gguf"))
    (cache / "sensevoice-small-q8.gguf").symlink_to(asset("SENSEVOX_STANDINS", "standin-full-q8.gguf"))
    (cache / "whisper-tiny").symlink_to(asset("SENSEVOX_WHISPER_TINY"))
    shutil.copy(DATA / "cases/a.mp3", "talk.mp3")
    Path("calls").mkdir()
    for name, source in {"meeting.wav": A_WAV, "ada.wav": A_WAV, "calls/1.wav": B_WAV}.items():
        shutil.copy(source, name)
    Path("calls/2.wav").touch()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pcm(A_WAV).tobytes())))

    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    ours, names = [block for block in blocks if not PEERS.search(block)], {}
    assert len(ours) == len(blocks) - 2 > 7
    for block in ours:
        exec(block, names)  # noqa: S102
        assert capsys.readouterr().out.strip() or "print" not in block, block
    assert "kitchen" in Path("talk.srt").read_text()
    assert Path("calls/1.txt").exists()
