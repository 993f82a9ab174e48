"""Tells the kinds of input apart, and prepares each for the native module."""

import errno
import io
import os
import re
import select
import stat
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from ._arrays import Array, to_frames, to_wav
from ._native import Source

SAMPLE_RATES = (4_000, 768_000)
# More than a buffered file holds, so that a read leaves nothing where `select` cannot see it.
BLOCK_BYTES = 1 << 20
# The command line's name for standard input.
NAMELESS = "-"


class Readable(Protocol):
    def read(self, size: int = ..., /) -> bytes | None: ...


Audio: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | Readable | Array
"""A path, a whole file's bytes, a binary file object, or an array of samples."""


class Pipe:
    """A file object that cannot seek. The caller's own thread reads it, so Ctrl-C and its errors work as usual."""

    def __init__(self, file: Readable) -> None:
        self.file = file
        self.read = getattr(file, "read1", file.read)
        self.can_poll = os.name == "posix" and isinstance(getattr(file, "raw", file), io.FileIO)
        self.has_begun = False

    def next_block(self, seconds: float) -> bytes | None:
        """None if nothing came in time, so that a pipe which pauses does not hold back the text so far."""
        if self.can_poll and self.has_begun:
            poll = select.poll()
            poll.register(self.file, select.POLLIN)  # type: ignore[arg-type]
            if not poll.poll(1000 * seconds):
                return None
        self.has_begun = True
        return checked(self.read(BLOCK_BYTES))


@dataclass
class Input:
    source: Source
    name: str = NAMELESS
    pipe: Pipe | None = None


def prepare(audio: Audio, sample_rate: int | None, channel_axis: int | None, *, may_stream: bool = True) -> Input:
    if isinstance(audio, str | os.PathLike):
        path = os.fsdecode(audio)
        check_file(path)
        return Input(Source.path(path), shown(path))
    if isinstance(audio, bytes | bytearray | memoryview):
        return Input(Source.media(bytes(audio)))
    if isinstance(audio, Array):
        if sample_rate is None:
            raise ValueError("an array does not say its sample rate; give it, as in `sample_rate=16000`")
        frames, _ = to_frames(audio, channel_axis)
        if frames.shape[1] == 1:
            return Input(Source.samples(frames.tobytes(), sample_rate))
        return Input(Source.media(to_wav(frames, sample_rate)))
    if not hasattr(audio, "read"):
        advice = "; `transcribe_many` takes several inputs" if isinstance(audio, list | tuple) else ""
        raise TypeError(f"audio must be a path, bytes, a file object or an array, not {type(audio).__name__}{advice}")
    name = getattr(audio, "name", None)
    name = shown(name) if isinstance(name, str) else NAMELESS
    if isinstance(audio, io.TextIOBase):
        raise TypeError(f"{name} is open as text; open it with 'rb'")
    # Some media keep their index at the end, so a file that can be read whole is.
    if may_stream and not (hasattr(audio, "seekable") and audio.seekable()):
        return Input(Source.fed(), name, Pipe(audio))
    return Input(Source.media(checked(audio.read())), name)


def check_file(path: str) -> None:
    """Raises what `open` would, but leaves a named pipe unopened, since closing it would end its writer."""
    mode = os.stat(path).st_mode
    if stat.S_ISDIR(mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    if stat.S_ISREG(mode):
        open(path, "rb").close()


def checked(block: object) -> bytes:
    if not isinstance(block, bytes | bytearray | memoryview):
        raise TypeError(f"a file object must be binary and blocking, but its `read` gave {type(block).__name__}")
    return bytes(block)


def checked_rate(sample_rate: Any) -> int:  # noqa: ANN401
    """Takes 16000.0 and NumPy's integers too."""
    lowest, highest = SAMPLE_RATES
    if not hasattr(sample_rate, "__float__") or not lowest <= sample_rate <= highest or sample_rate % 1:
        raise ValueError(f"`sample_rate` must be whole hertz from {lowest} to {highest}, not {sample_rate!r}")
    return int(sample_rate)


def shown(path: str) -> str:
    """A byte that is not UTF-8 cannot go into JSON, and is escaped as on the command line."""
    name = os.fsencode(path).decode(errors="surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda byte: f"\\x{ord(byte[0]) & 0xFF:02X}", name)
