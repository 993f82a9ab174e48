"""Measures what speaker labels cost in a long recording: time, memory, and the wait at its end. Unix only.

    python3 benches/speakers.py target/release/sensevox meeting.wav --hours 10 -m MODEL

The WAV file is repeated to that length in a temporary folder. Options that this does not know go to sensevox.
"""

import argparse
import subprocess
import tempfile
import time
import wave
from pathlib import Path

from process import Sensevox


def repeat(source: str, target: Path, hours: float) -> None:
    with wave.open(source) as reader, wave.open(str(target), "wb") as writer:
        writer.setparams(reader.getparams())
        samples = reader.readframes(reader.getnframes())
        for _ in range(round(hours * 3600 * reader.getframerate() / reader.getnframes())):
            writer.writeframesraw(samples)


def clustering_seconds(command: list[str]) -> float:
    """The time between two lines of the log."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, encoding="utf-8") as process:
        assert process.stderr
        start, end = (time.perf_counter() for line in process.stderr if "] finding sp" in line or "] speakers" in line)
    return end - start


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("executable")
    parser.add_argument("wav")
    parser.add_argument("--hours", type=float, default=10)
    settings, options = parser.parse_known_args()
    sensevox = Sensevox(settings.executable, options)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "long.wav"
        repeat(settings.wav, path, settings.hours)
        plain, labelled = sensevox.run(str(path)), sensevox.run(str(path), "--diarize")
        waiting = clustering_seconds([settings.executable, str(path), "--diarize", *options])
    speakers = len({line.partition("]")[0] for line in labelled.output.splitlines()})
    print(f"without labels: {plain.seconds:.2f} s, {plain.peak_megabytes:.0f} MB")
    print(f"with {speakers} speakers: {labelled.seconds:.2f} s, {labelled.peak_megabytes:.0f} MB")
    print(f"of which finding the speakers: {waiting:.2f} s")


if __name__ == "__main__":
    main()
