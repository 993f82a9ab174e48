"""The keyword arguments of each call: the shared settings, and those that take Python's own objects."""

from collections.abc import Sequence

from . import _settings
from ._native import Voice


class Options(_settings.Recognition, _settings.Segments, _settings.Tokens, total=False):
    """How speech is recognised. Given to `load`, they are the defaults of every call."""

    replace: dict[str, str] | None
    """Corrections, from the wrong phrase to the right one."""


class SpeakerOptions(Options, _settings.Speakers, total=False):
    """`diarize`, if left out, is true when `speakers` or `voices` is given."""

    voices: Sequence[Voice] | None
    """Label these people by name."""


class FileOptions(SpeakerOptions, _settings.Input, total=False):
    """The options for a whole recording. With `raw_format`, `sample_rate` gives the rate."""


class LoadOptions(SpeakerOptions, _settings.Model, _settings.OtherModels, total=False):
    """What is chosen once, and the defaults of every call."""


class Style(_settings.Subtitles, total=False):
    """How a transcript is written."""

    recording: str | None
    """For HTML, the path from the page's folder to the recording."""
