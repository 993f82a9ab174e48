"""Audio that the caller pushes as it is recorded."""

import json
import struct

from ._arrays import Array, to_frames
from ._jobs import finish
from ._native import Engine, Session
from ._results import Segment, read_segment


class Live:
    """A session from `Model.live`. Its memory does not grow with time, and times count from its first sample."""

    def __init__(self, engine: Engine, session: Session, channel_axis: int | None) -> None:
        self._engine = engine
        self._session = session
        self._channel_axis = channel_axis
        self._odd_byte = b""

    def push(self, samples: Array | bytes | bytearray) -> list[Segment]:
        """Adds an array, or the bytes of mono 16-bit little-endian samples. Gives the segments that they end."""
        if isinstance(samples, bytes | bytearray):
            pcm = self._odd_byte + samples
            count = len(pcm) // 2
            self._odd_byte = pcm[2 * count :]
            floats = struct.pack(f"<{count}f", *(sample / 32768 for sample in struct.unpack_from(f"<{count}h", pcm)))
        elif isinstance(samples, Array):
            # The layout is kept, because a short last piece may not show it.
            frames, self._channel_axis = to_frames(samples, self._channel_axis)
            floats = frames.mean(axis=1).astype("<f4", copy=False).tobytes()
        else:
            raise TypeError(f"samples must be an array or bytes, not {type(samples).__name__}")
        finish(self._session.push(floats), self._engine)
        return self._found()

    def partial(self) -> Segment | None:
        """Transcribes the speech that is still going on, if any. Later audio may change the text."""
        lines = finish(self._session.partial(), self._engine)
        return read_segment(json.loads(lines[0])) if lines else None

    def commit(self) -> list[Segment]:
        """Ends the open segment now, and gives it. Call it after the last samples; more may still follow."""
        finish(self._session.commit(), self._engine)
        return self._found()

    def _found(self) -> list[Segment]:
        return [read_segment(json.loads(line)) for line in self._session.take_found()]
