"""Turns arrays into samples. NumPy is imported only once there is an array."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from ._errors import AudioError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Frames = NDArray[np.float32]

# An axis that is longer is taken to be time, unless the caller says otherwise.
MAX_EVIDENT_CHANNELS = 8
MAX_CHANNELS = 64
# 24 dB over full scale, as in the library.
LOUDEST_SAMPLE = 16
WAV_FLOAT = 3
WAV_UNKNOWN_LENGTH = 0xFFFF_FFFF


@runtime_checkable
class Array(Protocol):
    """A NumPy array, or what converts to one, such as a PyTorch tensor."""

    def __array__(self) -> Any: ...  # noqa: ANN401


def holds_samples(array: Array) -> bool:
    """False for an array of paths, such as a table's column."""
    import numpy as np

    return np.asarray(array).dtype.kind in "fi"


def to_frames(audio: Array, channel_axis: int | None) -> tuple[Frames, int | None]:
    """Gives float32 of the shape (samples, channels), and the axis that held the channels, if that is known."""
    import numpy as np

    array = np.asarray(audio)
    is_int16 = array.dtype.kind == "i" and array.dtype.itemsize == 2
    if not is_int16 and array.dtype.kind != "f":
        raise TypeError(f"an array must hold float32, float64 or int16, not {array.dtype}")
    if array.ndim not in (1, 2):
        raise AudioError(f"an array must have one dimension, or two with channels, but its shape is {array.shape}")
    if array.ndim == 1:
        frames = array[:, None]
    else:
        channel_axis = find_channels(array.shape, channel_axis)
        frames = np.moveaxis(array, channel_axis, 1)
    if is_int16:
        return np.multiply(frames, 1 / 32768, dtype="<f4"), channel_axis
    # A NaN fails both comparisons.
    if frames.size and not (frames.min() >= -LOUDEST_SAMPLE and frames.max() <= LOUDEST_SAMPLE):
        raise AudioError("float samples must be finite and scaled to ±1; divide 16-bit values by 32768")
    return frames.astype("<f4", copy=False), channel_axis


def find_channels(shape: tuple[int, ...], stated: int | None) -> int:
    if stated is None:
        short = [axis for axis in (0, 1) if 1 <= shape[axis] <= MAX_EVIDENT_CHANNELS]
        if len(short) != 1:
            raise AudioError(
                f"cannot tell which axis of an array of the shape {shape} holds the channels; "
                "give `channel_axis=0` for (channels, samples) or `channel_axis=1` for (samples, channels)"
            )
        return short[0]
    if stated not in (0, 1, -1):
        raise ValueError(f"`channel_axis` must be 0 or 1, not {stated!r}")
    if not 1 <= shape[stated] <= MAX_CHANNELS:
        raise AudioError(f"an array of the shape {shape} has {shape[stated]} channels on `channel_axis={stated}`")
    return stated


def to_wav(frames: Frames, sample_rate: int) -> bytes:
    """As a file, several channels are mixed or split exactly as the command line would."""
    channels, length = frames.shape[1], min(frames.nbytes, WAV_UNKNOWN_LENGTH)
    layout = struct.pack("<HHIIHH", WAV_FLOAT, channels, sample_rate, sample_rate * channels * 4, channels * 4, 32)
    chunks = struct.pack("<4s4sI16s4sI", b"WAVE", b"fmt ", len(layout), layout, b"data", length)
    return struct.pack("<4sI", b"RIFF", min(len(chunks) + length, WAV_UNKNOWN_LENGTH)) + chunks + frames.tobytes()
