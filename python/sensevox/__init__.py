"""Speech recognition with SenseVoice, Parakeet, Whisper and wav2vec2, on Vulkan or the CPU.

>>> model = sensevox.load("whisper-base")
>>> print(model.transcribe("talk.mp3").text)
"""

from ._audio import Audio
from ._errors import AudioError, BackendError, Error, ModelError
from ._keywords import FileOptions, Options, Style
from ._live import Live
from ._model import Device, Model, devices, load
from ._native import VERSION, Voice
from ._results import Segment, Transcript, Turn, Word

__version__: str = VERSION
__all__ = [
    "Audio",
    "AudioError",
    "BackendError",
    "Device",
    "Error",
    "FileOptions",
    "Live",
    "Model",
    "ModelError",
    "Options",
    "Segment",
    "Style",
    "Transcript",
    "Turn",
    "Voice",
    "Word",
    "devices",
    "load",
]
