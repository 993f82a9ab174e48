"""Measures how sensevox scales: 18 minutes against 3 hours, and 1,000 clips of 5 s against `bench`. Unix only.

    python3 benches/length.py target/release/sensevox MODEL -- --backend cpu

The audio is made in a temporary folder, and takes 400 MB.
"""

import argparse
import json
import sys
import tempfile
import wave
from pathlib import Path

from process import Sensevox

SENTENCES = [Path(__file__).resolve().parent.parent / "tests/data/cases" / name for name in ("a.wav", "b.wav")]
RATE = 16_000
SAMPLE_BYTES = 2
CLIP_SECONDS = 5
SHORT_MINUTES, LONG_MINUTES = 18, 180


def padded_sentences() -> list[bytes]:
    """The samples of each sentence, with silence up to a clip's length."""
    clips = []
    for path in SENTENCES:
        with wave.open(str(path)) as file:
            clips.append(file.readframes(CLIP_SECONDS * RATE).ljust(CLIP_SECONDS * RATE * SAMPLE_BYTES, b"\0"))
    return clips


def write_wav(path: Path, samples: bytes, repeats: int = 1) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, SAMPLE_BYTES, RATE, 0, "NONE", ""))
        # In pieces, since a child's peak memory starts at its parent's.
        for _ in range(repeats):
            file.writeframesraw(samples)


def compare_lengths(sensevox: Sensevox, modes: list[str], folder: Path) -> None:
    passage = b"".join(padded_sentences())
    paths = {minutes: folder / f"{minutes}.wav" for minutes in (SHORT_MINUTES, LONG_MINUTES)}
    for minutes, path in paths.items():
        write_wav(path, passage, minutes * 60 * RATE * SAMPLE_BYTES // len(passage))
    print(f"{SHORT_MINUTES} minutes, then {LONG_MINUTES}, as SRT")
    for mode in modes:
        short, long = (sensevox.run(str(path), "--srt", "--vad", mode) for path in paths.values())
        print(f"  --vad {mode}: {short.output.count(' --> ')} and {long.output.count(' --> ')} cues")
        for name, unit, first, second in [
            ("peak memory", "MB", short.peak_megabytes, long.peak_megabytes),
            ("time", "s", short.seconds, long.seconds),
            ("CPU time", "s", short.cpu_seconds, long.cpu_seconds),
        ]:
            print(f"    {name:<12}{first:8.1f} {unit:<2}{second:8.1f} {unit:<2}  ×{second / first:.2f}", flush=True)


def compare_clips(sensevox: Sensevox, modes: list[str], folder: Path, count: int) -> None:
    sentences = padded_sentences()
    for index in range(count):
        write_wav(folder / f"{index:06}.wav", sentences[index % len(sentences)])
    bench = sensevox.run("bench", "--seconds", str(CLIP_SECONDS), "--batch", "64", "--json")
    best = json.loads(bench.output)["realtime"]
    print(f"{count} clips of {CLIP_SECONDS} s, loading included; bench runs 64 of them at {best:.1f}× real time")
    for mode in modes:
        run = sensevox.run(str(folder), "--vad", mode)
        rate, lines = count * CLIP_SECONDS / run.seconds, run.output.count("\n")
        print(
            f"  --vad {mode}: {lines} lines in {run.seconds:.2f} s, {rate:.1f}× real time, {rate / best:.0%} of bench",
            flush=True,
        )


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Model and hardware options after -- go to sensevox.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("executable")
    parser.add_argument("model")
    parser.add_argument("--only", choices=["length", "clips"], help="run one of the two benchmarks")
    parser.add_argument("--vad", nargs="+", default=["fsmn", "energy", "none"], help="modes, or an FSMN-VAD file")
    parser.add_argument("--clips", type=int, default=1000, help="how many clips (default 1000)")
    end = arguments.index("--") if "--" in arguments else len(arguments)
    settings = parser.parse_args(arguments[:end])
    sensevox = Sensevox(settings.executable, ["--model", settings.model, *arguments[end + 1 :]])
    if settings.only != "clips":
        with tempfile.TemporaryDirectory() as folder:
            compare_lengths(sensevox, settings.vad, Path(folder))
    if settings.only != "length":
        with tempfile.TemporaryDirectory() as folder:
            compare_clips(sensevox, settings.vad, Path(folder), settings.clips)


if __name__ == "__main__":
    main(sys.argv[1:])
