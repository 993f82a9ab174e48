"""Loads a model, and transcribes with it."""

from __future__ import annotations

import json
import os
import threading
from collections import deque
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Literal, overload

from . import _native
from ._arrays import Array, holds_samples
from ._audio import Audio, Input, checked_rate, prepare
from ._errors import Error
from ._jobs import OnProgress, finish, flush_log, follow
from ._keywords import FileOptions, LoadOptions, Options, SpeakerOptions
from ._live import Live
from ._native import Engine, Job, Recognizer, Voice
from ._results import Segment, Transcript, read_segment

if TYPE_CHECKING:
    from typing_extensions import Unpack


def load(model: str | os.PathLike[str] | None = None, **settings: Unpack[LoadOptions]) -> Model:
    """Loads a model, and downloads what is missing. The keywords are the command line's flags.

    Args:
        model: A name from `sensevox models`, "hf:OWNER/NAME", a file or a folder. Left out, each input's language
            chooses, so a later call may download another model.
        settings: The hardware and the other models, and the defaults for every call.
    """
    refuse_others(settings, LoadOptions.__optional_keys__, "load")
    options = {name: value for name, value in settings.items() if name in SpeakerOptions.__optional_keys__}
    setup = {name: value for name, value in settings.items() if name not in options}
    return Model(finish(_native.open(model, setup, options)), options)


def refuse_others(options: Mapping[str, object], known: frozenset[str], call: str) -> None:
    for name in options.keys() - known:
        raise TypeError(f"{call}() got an unexpected keyword argument {name!r}")


class Model:
    """A model from `load`. Any number of threads may use it at once, and their work is batched on the device."""

    def __init__(self, engine: Engine, defaults: Mapping[str, object]) -> None:
        self._engine = engine
        self._defaults = defaults
        self._reloading = threading.Lock()

    @property
    def family(self) -> str:
        """The kind of model that was loaded first: sensevoice, parakeet, whisper or wav2vec2."""
        return self._engine.family

    @property
    def backend(self) -> str:
        """Where it runs now: cpu or vulkan."""
        return self._engine.ready()

    def transcribe(
        self,
        audio: Audio,
        *,
        sample_rate: int | None = None,
        channel_axis: int | None = None,
        on_progress: OnProgress | None = None,
        **options: Unpack[FileOptions],
    ) -> Transcript:
        """Transcribes a path, a whole file's bytes, a binary file object, or an array at `sample_rate` hertz.

        An array holds floats within ±1 or int16. `channel_axis` is needed only if its shape leaves that in doubt.
        `on_progress` gets the seconds of audio that are worked through, and the input's length if that is known.
        """
        call = self._call(options, sample_rate, channel_axis, on_progress)
        return call.result(*call.start(audio))

    def stream(
        self,
        audio: Audio,
        *,
        sample_rate: int | None = None,
        channel_axis: int | None = None,
        on_progress: OnProgress | None = None,
        **options: Unpack[FileOptions],
    ) -> Generator[Segment, None, None]:
        """As `transcribe`, but yields each segment as it is found. Closing or dropping the generator stops the work.

        Segments with speakers all come at the end of the input.
        """
        call = self._call(options, sample_rate, channel_axis, on_progress)
        return call.segments(*call.start(audio, streams=True))

    @overload
    def transcribe_many(
        self,
        inputs: Iterable[Audio],
        *,
        return_exceptions: Literal[False] = False,
        sample_rate: int | None = None,
        channel_axis: int | None = None,
        **options: Unpack[FileOptions],
    ) -> Generator[Transcript, None, None]: ...

    @overload
    def transcribe_many(
        self,
        inputs: Iterable[Audio],
        *,
        return_exceptions: bool,
        sample_rate: int | None = None,
        channel_axis: int | None = None,
        **options: Unpack[FileOptions],
    ) -> Generator[Transcript | Exception, None, None]: ...

    def transcribe_many(
        self,
        inputs: Iterable[Audio],
        *,
        return_exceptions: bool = False,
        sample_rate: int | None = None,
        channel_axis: int | None = None,
        **options: Unpack[FileOptions],
    ) -> Generator[Transcript | Exception, None, None]:
        """Works on enough inputs at once to keep the device busy, and yields their transcripts in order.

        An input that fails raises in its turn. With `return_exceptions`, its Error or OSError is yielded in its place,
        and the others go on as long as a device works.
        """
        is_one_array = isinstance(inputs, Array) and holds_samples(inputs)
        if is_one_array or isinstance(inputs, str | bytes | bytearray | os.PathLike) or hasattr(inputs, "read"):
            raise TypeError("`transcribe_many` takes a list of inputs; use `transcribe` for one")
        return self._call(options, sample_rate, channel_axis).results(inputs, return_exceptions)

    def live(self, sample_rate: int, *, channel_axis: int | None = None, **options: Unpack[Options]) -> Live:
        """Opens a session for audio that arrives piece by piece, at `sample_rate` hertz."""
        refuse_others(options, Options.__optional_keys__, "live")
        call = self._call(options)
        return Live(call.engine, call.recognizer.live(checked_rate(sample_rate)), channel_axis)

    def voice(
        self, name: str, audio: Audio, *, sample_rate: int | None = None, channel_axis: int | None = None
    ) -> Voice:
        """Learns a voice for the option `voices`, from a few seconds of its speech or more."""
        call = self._call({"diarize": True}, sample_rate, channel_axis)
        prepared = prepare(audio, call.sample_rate, channel_axis)
        voice: Voice = finish(call.recognizer.voice(prepared.source, name), call.engine, prepared)
        return voice

    def _call(
        self,
        options: Mapping[str, object],
        sample_rate: int | None = None,
        channel_axis: int | None = None,
        on_progress: OnProgress | None = None,
    ) -> Call:
        rate = None if sample_rate is None else checked_rate(sample_rate)
        options = {**self._defaults, **options}
        if self._engine.lacks_speakers(options):
            with self._reloading:
                if self._engine.lacks_speakers(options):
                    self._engine = finish(self._engine.with_speakers())
        engine = self._engine
        recognizer = engine.recognizer(options)
        flush_log(engine)
        return Call(engine, recognizer, rate, channel_axis, on_progress, is_raw=options.get("raw_format") is not None)

    def __repr__(self) -> str:
        return f"<Model {self.family}>"


@dataclass
class Call:
    """One call's options, checked, and the ways to run inputs with them."""

    engine: Engine
    recognizer: Recognizer
    sample_rate: int | None
    channel_axis: int | None
    on_progress: OnProgress | None
    is_raw: bool

    def start(self, audio: Audio, *, streams: bool = False, may_stream: bool = True) -> tuple[Job, Input]:
        if self.is_raw and isinstance(audio, Array):
            raise ValueError("`raw_format` is for files and bytes; leave it out for an array")
        prepared = prepare(audio, self.sample_rate, self.channel_axis, may_stream=may_stream)
        reports = self.on_progress is not None
        return self.recognizer.transcribe(prepared.source, prepared.name, self.sample_rate, streams, reports), prepared

    def result(self, job: Job, audio: Input) -> Transcript:
        return Transcript(finish(job, self.engine, audio, self.on_progress))

    def segments(self, job: Job, audio: Input) -> Generator[Segment, None, None]:
        with closing(follow(job, self.engine, audio, self.on_progress)) as lines:
            for line in lines:
                yield read_segment(json.loads(line))

    def results(self, inputs: Iterable[Audio], keeps_going: bool) -> Generator[Transcript | Exception, None, None]:
        upcoming, started = self.start_each(inputs), deque[tuple[Job, Input] | Exception]()
        try:
            while True:
                started.extend(islice(upcoming, max(0, self.engine.concurrency - len(started))))
                if not started:
                    return
                first = started.popleft()
                try:
                    if isinstance(first, Exception):
                        raise first
                    outcome: Transcript | Exception = self.result(*first)
                except (Error, OSError) as error:
                    if not keeps_going:
                        raise
                    # With no device left, every other input would fail in the same way.
                    self.engine.ready()
                    outcome = error
                yield outcome
        finally:
            jobs = [entry[0] for entry in started if not isinstance(entry, Exception)]
            for job in jobs:
                job.cancel()
            for job in jobs:
                job.stop()

    def start_each(self, inputs: Iterable[Audio]) -> Generator[tuple[Job, Input] | Exception, None, None]:
        """An input's error waits for its turn, so that it does not cost the results before it."""
        for audio in inputs:
            try:
                # Only the first job is attended to, so the others cannot ask for bytes.
                yield self.start(audio, may_stream=False)
            except (OSError, TypeError, ValueError) as error:
                yield error


@dataclass(frozen=True)
class Device:
    """A Vulkan device. Its kind is discrete, integrated, virtual or software."""

    index: int
    name: str
    kind: str
    memory_bytes: int


def devices() -> list[Device]:
    """This machine's Vulkan devices. Without a driver there are none."""
    return [Device(*values) for values in _native.devices()]
