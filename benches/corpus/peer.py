"""faster-whisper's text: int8, greedy, with its own VAD and temperature fallback, and not told the language."""

from collections.abc import Iterable
from pathlib import Path

from faster_whisper import WhisperModel
from peers.whisper_cpu import convert


def transcribe(size: str, recordings: Iterable[Path], work: Path) -> dict[Path, str]:
    converted = work / f"whisper-{size}-int8"
    if not converted.exists():
        convert(size, converted)
    model = WhisperModel(str(converted), device="cpu", compute_type="int8")

    def text(path: Path) -> str:
        segments, _ = model.transcribe(str(path), beam_size=1, vad_filter=True)
        return "".join(segment.text for segment in segments).strip()

    return {path: text(path) for path in recordings}
