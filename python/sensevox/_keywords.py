"""The keyword arguments that several calls share. `keywords.rs` checks them, and takes None as left out."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from ._native import Voice


class Options(TypedDict, total=False):
    """How speech is recognised. Given to `load`, they are the defaults of every call."""

    language: str | Sequence[str] | None
    """A code such as "en", or several to choose from. By default any language is detected."""
    translate: bool
    """Write English, whatever is spoken (Whisper)."""
    prompt: str | None
    """Text taken as spoken before, for its spellings and style (Whisper)."""
    beam_size: int
    """Hypotheses to keep, up to 8. The default, 1, is greedy (Whisper)."""
    chinese: Literal["simplified", "traditional"] | None
    """The script for Chinese text."""
    hotwords: str | Sequence[str] | None
    """Phrases to favour. "phrase :2.5" gives one a weight."""
    replace: dict[str, str] | None
    """Corrections, from the wrong phrase to the right one."""
    itn: bool
    """False gives the spoken form, without punctuation, capitals or digits."""
    cmvn: bool
    """False skips SenseVoice's feature normalisation."""
    keep_tags: bool
    """Keep the model's <|…|> tags in the text."""
    ids: bool
    """Give token ids in place of text."""
    vad_maxseg: int
    """The longest segment in milliseconds, 30,000 by default."""
    vad_silence: int
    """The milliseconds of silence that end a segment, 800 by default."""


class SpeakerOptions(Options, total=False):
    diarize: bool
    """Label the speakers, and find their number. Left out, it is true if `speakers` or `voices` is given."""
    speakers: int | tuple[int, int] | None
    """Label this many speakers, or from the first number to the second."""
    voices: Sequence[Voice] | None
    """Label these people by name."""


class FileOptions(SpeakerOptions, total=False):
    """The options for a whole recording."""

    start: float | None
    """Begin at this many seconds. Times stay on the recording's own timeline."""
    end: float | None
    """Stop at this many seconds."""
    track: int | None
    """The audio track, from 0."""
    split_channels: bool
    """Transcribe each channel by itself."""
    raw_format: Literal["s16le", "f32le", "mulaw", "alaw", "g722"] | None
    """Read a file or bytes as headerless mono audio, at `sample_rate`."""


class Style(TypedDict, total=False):
    """How a transcript is written."""

    max_line_width: int
    """Columns in a subtitle line, 42 by default. A CJK character counts two."""
    max_lines: int
    """Lines in a subtitle, 2 by default."""
    max_cue_seconds: float
    """The longest that a subtitle is shown, 7 by default."""
    max_cps: float | None
    """Show a subtitle longer if it has more characters a second."""
    highlight_words: bool
    """Mark each word as it is spoken, in SRT, WebVTT and ASS."""
    recording: str | None
    """For HTML, the path from the page's folder to the recording."""
