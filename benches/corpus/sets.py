"""The sets of a corpus: folders of recordings, each with a refs.tsv and a name that starts with its language."""

import subprocess
import wave
from pathlib import Path
from typing import NamedTuple

RATE = 16_000
PAUSE_SECONDS = 0.7
JOINED = "-joined"


class Set(NamedTuple):
    name: str
    language: str
    references: dict[Path, str]


def read_set(folder: Path, name: str, work: Path) -> Set:
    """A name that ends in -joined makes one recording of a set, in `work`."""
    source = name.removesuffix(JOINED)
    rows = (line.split("\t") for line in (folder / source / "refs.tsv").read_text(encoding="utf-8").splitlines())
    files = {path.stem: path for path in (folder / source).iterdir() if path.suffix in {".flac", ".mp3", ".ogg"}}
    references = {files[Path(file).stem]: text for file, text in rows}
    if name != source:
        references = {join(list(references), work / f"{Path(name).name}.wav"): " ".join(references.values())}
    return Set(name, Path(source).name.split("-")[0].replace("librispeech", "en"), references)


def join(clips: list[Path], target: Path) -> Path:
    if not target.exists():
        options = ["-ac", "1", "-ar", str(RATE), "-f", "s16le", "-"]
        decoded = [subprocess.check_output(["ffmpeg", "-nostdin", "-v", "error", "-i", c, *options]) for c in clips]
        with wave.open(str(target), "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
            file.writeframes(b"".join(samples + bytes(2 * int(PAUSE_SECONDS * RATE)) for samples in decoded))
    return target
