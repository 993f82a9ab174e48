"""The settings that every front end shares. Written from their definitions; CONTRIBUTING.md says how."""

import os
from collections.abc import Sequence
from typing import Literal, TypedDict


class Recognition(TypedDict, total=False):
    language: str | Sequence[str] | None
    """A code such as en, or several to choose from; by default any."""
    translate: bool
    """Write English, whatever is spoken (Whisper)."""
    prompt: str | None
    """Text taken as spoken before, for its spellings and style (Whisper)."""
    beam_size: int | None
    """Hypotheses that the search keeps; 1 is greedy (Whisper). Default: 1."""
    chinese: Literal["simplified", "traditional"] | None
    """Convert Chinese text to this script."""
    hotwords: str | Sequence[str] | None
    """Phrases to favour; `phrase :2.5` gives one a weight."""
    itn: bool
    """Write punctuation, capitals and digits (SenseVoice). Default: true."""
    cmvn: bool
    """Normalise the features (SenseVoice). Default: true."""


class Segments(TypedDict, total=False):
    vad_maxseg: int | None
    """The longest segment in milliseconds. Default: 30000."""
    vad_silence: int | None
    """The milliseconds of silence that end a segment. Default: 800."""


class Tokens(TypedDict, total=False):
    keep_tags: bool
    """Keep the model's `<|…|>` tags in the text."""
    ids: bool
    """Give token ids in place of text."""


class Speakers(TypedDict, total=False):
    diarize: bool
    """Label the speakers, and find their number."""
    speakers: int | tuple[int, int] | None
    """Label this many speakers, or a number within a range."""


class Input(TypedDict, total=False):
    start: float | None
    """Begin here."""
    end: float | None
    """Stop here."""
    track: int | None
    """The audio track, counted from 0."""
    split_channels: bool
    """Transcribe each channel by itself."""
    raw_format: Literal["s16le", "f32le", "mulaw", "alaw", "g722"] | None
    """The encoding of headerless audio."""


class Subtitles(TypedDict, total=False):
    max_line_width: int | None
    """Columns in a subtitle line; a CJK character counts two. Default: 42."""
    max_lines: int | None
    """Lines in a subtitle. Default: 2."""
    max_cue_seconds: float | None
    """The longest that a subtitle is shown, in seconds. Default: 7."""
    max_cps: float | None
    """Show a subtitle longer if it has more characters a second."""
    min_cue_seconds: float | None
    """The shortest that a subtitle is shown, in seconds."""
    min_gap: float | None
    """The least time between two subtitles, in seconds."""
    frame_rate: float | None
    """Put the subtitles' times on the frames of a video with this rate."""
    speaker_labels: Literal["all", "change", "none"] | None
    """Where subtitles and plain text name the speaker. Default: all."""
    highlight_words: bool
    """Mark each word as it is spoken, in srt, vtt and ass."""


class Model(TypedDict, total=False):
    hub: Literal["huggingface", "modelscope"] | None
    """Where to download. Default: huggingface."""
    quantize: Literal["auto", "none", "q8"] | None
    """The weights' precision; auto is q8 for Parakeet, Whisper and CAM++. Default: auto."""
    backend: Literal["auto", "cpu", "vulkan"] | None
    """The kind of processor. Default: auto."""
    device: int | Sequence[int] | None
    """GPUs by their numbers in `sensevox devices`."""
    kernels: Literal["auto", "portable", "dot", "coopmat"] | None
    """Vulkan kernels. Default: auto."""
    cpu_kernels: str | None
    """CPU kernels; by default the fastest."""
    threads: int | None
    """CPU threads; by default all that the process may use."""


class OtherModels(TypedDict, total=False):
    vad: str | os.PathLike[str] | None
    """What finds speech: fsmn (the default), pyannote, energy, none or a file."""
    speaker_model: str | os.PathLike[str] | None
    """What tells voices apart: campplus (the default), or its file."""
