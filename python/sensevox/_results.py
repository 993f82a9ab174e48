"""What recognition yields. The fields are those of the command line's JSON, and times are in seconds."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ._keywords import Style
from ._native import render

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True, slots=True)
class Word:
    """A word with its punctuation. In Chinese and Japanese each character is a word."""

    word: str
    start: float
    end: float
    probability: float


@dataclass(frozen=True, slots=True)
class Segment:
    """One stretch of speech. What the model or the options do not give is None."""

    start: float
    end: float
    text: str
    speaker: str | None
    channel: int | None
    language: str | None
    detected_language: str | None
    """The model's first guess, when it lay outside the allowed languages."""
    emotion: str | None
    events: list[str]
    confidence: float
    avg_logprob: float | None
    no_speech_prob: float | None
    compression_ratio: float | None
    words: list[Word]


@dataclass(frozen=True, slots=True)
class Turn:
    """Unbroken speech of one speaker, whether or not it gave any text."""

    start: float
    end: float
    speaker: str
    channel: int | None


def read_segment(values: dict[str, Any]) -> Segment:
    own: dict[str, Any] = {field.name: values.get(field.name) for field in fields(Segment)}
    own["words"] = [Word(word["word"], word["start"], word["end"], word["probability"]) for word in values["words"]]
    return Segment(**own)


class Transcript:
    """Everything heard in one input. It does not change, and can be pickled."""

    def __init__(self, line: str) -> None:
        self._line = line

    @cached_property
    def _values(self) -> dict[str, Any]:
        return self.to_dict()

    @property
    def text(self) -> str:
        """All the segments on one line."""
        return str(self._values["text"])

    @property
    def language(self) -> str | None:
        """The code of the language that is spoken longest, for models that name one."""
        language: str | None = self._values["language"]
        return language

    @property
    def model(self) -> str:
        """The family that read most of the speech: sensevoice, parakeet, whisper or wav2vec2."""
        return str(self._values["model"])

    @property
    def duration(self) -> float:
        """Where the audio ends."""
        return float(self._values["duration"])

    @cached_property
    def segments(self) -> list[Segment]:
        """The stretches of speech, in order of their start."""
        return [read_segment(segment) for segment in self._values["segments"]]

    @cached_property
    def turns(self) -> list[Turn]:
        """Who speaks when, if speakers were labelled."""
        turns = self._values.get("turns", [])
        return [Turn(turn["start"], turn["end"], turn["speaker"], turn.get("channel")) for turn in turns]

    @property
    def warnings(self) -> list[str]:
        """What was wrong with the audio or the options, such as a file that is cut short."""
        return list(self._values.get("warnings", []))

    def to_dict(self) -> dict[str, Any]:
        """The object that `sensevox --format json` writes."""
        values: dict[str, Any] = json.loads(self._line)
        return values

    def to_srt(self, **style: Unpack[Style]) -> str:
        """SubRip subtitles."""
        return self.to_format("srt", **style)

    def to_vtt(self, **style: Unpack[Style]) -> str:
        """WebVTT subtitles."""
        return self.to_format("vtt", **style)

    def to_format(self, format: str, **style: Unpack[Style]) -> str:
        """What `--format` writes: txt, md, html, srt, vtt, ass, lrc, csv, tsv, json, jsonl, segments or rttm."""
        if format.lower() == "docx":
            raise ValueError("docx is not text; write it with `save`")
        return self._render(format, os.curdir, style).decode()

    def save(self, path: str | os.PathLike[str], **style: Unpack[Style]) -> None:
        """Writes a file in the format of its extension."""
        content = self._render(os.path.splitext(path)[1][1:], os.path.dirname(path), style)
        with open(path, "wb") as file:
            file.write(content)

    def _render(self, format: str, folder: str, style: Style) -> bytes:
        if format.lower() == "html":
            home, name = os.path.split(self._values["input"])
            # On Windows no path leads to another drive. The page then looks beside itself.
            with suppress(ValueError):
                way = os.path.relpath(os.path.join(os.path.realpath(home), name), os.path.realpath(folder))
                style.setdefault("recording", way.replace(os.sep, "/"))
        return render(self._line, format, style)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Transcript) and self._line == other._line

    def __hash__(self) -> int:
        return hash(self._line)

    def __reduce__(self) -> tuple[type[Transcript], tuple[str]]:
        return Transcript, (self._line,)

    def __repr__(self) -> str:
        text = self.text if len(self.text) <= 60 else self.text[:60] + "…"
        return f"<Transcript of {self.duration} s: {text!r}>"
