"""Retimes translated subtitles for an hour of speech from which three scenes were cut, beside ffsubsync.

    python3 benches/retime.py target/release/sensevox ../shared/corpus FOLDER -m whisper-base

The hour is the corpus's recordings in a random order, with random pauses. Its cues follow the RTTM files, or else each
clip's loud part, and start and end a little off, as a subtitler's do. Options that it does not know go to sensevox.
"""

import argparse
import itertools
import random
import shutil
import subprocess
import time
import wave
from pathlib import Path

import numpy as np
import pysubs2
from numpy.typing import NDArray

RATE = 16_000
LONGEST_CUE = 6.0
FRAME_RATES = 25 / (24_000 / 1001)
TOLERANCE = 0.3

Samples = NDArray[np.float32]
Span = tuple[float, float]


def decode(path: Path) -> Samples:
    command = ["ffmpeg", "-nostdin", "-v", "error", "-i", str(path), "-ac", "1", "-ar", str(RATE), "-f", "f32le", "-"]
    return np.frombuffer(subprocess.check_output(command), np.float32)


def spoken(path: Path, samples: Samples) -> list[Span]:
    if not (rttm := path.with_suffix(".rttm")).exists():
        power = (samples[: len(samples) // 160 * 160].reshape(-1, 160) ** 2).mean(axis=1)
        loud = np.flatnonzero(power > power.max() / 100)
        return [(loud[0] / 100, loud[-1] / 100)]
    turns: list[Span] = []
    for start, length in sorted(tuple(map(float, line.split()[3:5])) for line in rttm.read_text().splitlines()):
        if length > 0.6 and (not turns or start >= turns[-1][1]):
            turns.append((start, start + length))
    return turns


def film(clips: list[tuple[Samples, list[Span]]], seconds: float, dice: random.Random) -> tuple[Samples, list[Span]]:
    parts: list[Samples] = []
    cues: list[Span] = []
    at = 0.0
    while at < seconds:
        samples, turns = dice.choice(clips)
        for start, end in turns:
            edges = np.linspace(at + start, at + end, int((end - start) // LONGEST_CUE) + 2)
            cues += itertools.pairwise(edges)
        parts += [samples, np.zeros(int(RATE * dice.expovariate(0.5)), np.float32)]
        at += (len(parts[-2]) + len(parts[-1])) / RATE
    starts = [max(0.0, start + dice.gauss(-0.05, 0.08)) for start, _ in cues]
    ends = [
        min(end + dice.uniform(0, 0.6), following) for (_, end), following in zip(cues, [*starts[1:], at], strict=True)
    ]
    return np.concatenate(parts), [(start, end) for start, end in zip(starts, ends, strict=True) if end > start]


def cut(samples: Samples, cues: list[Span], dice: random.Random) -> tuple[Samples, list[float | None]]:
    """Also gives each cue's true start, unless its scene is gone."""
    truth: list[float | None] = [start for start, _ in cues]
    for quarter in (3, 2, 1):
        first = len(cues) * quarter // 4 + dice.randrange(-40, 40)
        last = first + dice.randrange(3, 20)
        start, end = cues[first][0], cues[last][0]
        samples = np.delete(samples, slice(int(start * RATE), int(end * RATE)))
        truth[first:] = [None] * (last - first) + [None if own is None else own - (end - start) for own in truth[last:]]
    return samples, truth


def save_cues(path: Path, cues: list[Span], rate: float, shift: float) -> Path:
    file = pysubs2.SSAFile()
    for number, span in enumerate(cues):
        start, end = (round(1000 * (own * rate + shift)) for own in span)
        file.append(pysubs2.SSAEvent(start=start, end=end, text=f"Tekstitys {number}"))
    file.save(str(path))
    return path


def report(name: str, command: list[str | Path], output: Path, truth: list[float | None]) -> None:
    output.unlink(missing_ok=True)
    started = time.perf_counter()
    has_failed = subprocess.run([*command, "-o", output], capture_output=True, check=False).returncode != 0
    seconds = time.perf_counter() - started
    if has_failed:
        print(f"{name}: refused, in {seconds:.1f} s")
        return
    found = {int(event.text.split()[-1]): event.start / 1000 for event in pysubs2.load(str(output))}
    errors = np.array([abs(found.get(index, np.inf) - own) for index, own in enumerate(truth) if own is not None])
    close = f"{(errors <= TOLERANCE).sum()} of {len(errors)} cues within {TOLERANCE} s"
    print(f"{name}: {close}, median error {np.median(errors):.2f} s, in {seconds:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("executable", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--bed", type=Path, help="music or noise to loop under the speech, at its own level")
    args, options = parser.parse_known_args()

    dice, paths = random.Random(args.seed), sorted(args.corpus.glob("*/*"))
    paths = [path for path in paths if path.suffix in {".flac", ".mp3", ".ogg"}]
    paths = [path for path in paths if path.with_suffix(".rttm").exists() or dice.random() < 0.25]
    clips = [(samples := decode(path), spoken(path, samples)) for path in paths]
    whole, cues = film(clips, 3780, dice)
    samples, truth = cut(whole, cues, dice)
    samples = samples + (np.resize(decode(args.bed), len(samples)) if args.bed else 0)
    args.folder.mkdir(parents=True, exist_ok=True)
    with wave.open(str(audio := args.folder / "hour.wav"), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32_767).astype("<i2").tobytes())

    late = save_cues(args.folder / "late.srt", cues, FRAME_RATES, 7)
    other = save_cues(args.folder / "other.srt", film(clips, 3600, dice)[1], 1, 0)
    for name, subtitles in [("three cuts", late), ("another recording", other)]:
        output = args.folder / "retimed.srt"
        report(f"sensevox, {name}", [args.executable, "align", audio, subtitles, *options], output, truth)
        if shutil.which("ffsubsync"):
            for flags in [], ["--split-penalty"]:
                report(
                    f"{' '.join(['ffsubsync', *flags])}, {name}",
                    ["ffsubsync", audio, "-i", subtitles, *flags],
                    output,
                    truth,
                )


if __name__ == "__main__":
    main()
