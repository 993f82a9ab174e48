"""Measures `sensevox align` on LibriSpeech utterances that are joined end to end. Unix only; needs ffmpeg and NumPy.

    python3 benches/align.py target/release/sensevox wav2vec2-en FOLDER -- --backend cpu

FOLDER holds NAME.flac and refs.tsv. A line's true start is where its utterance first comes within 12 dB of its loud
level and is 6 dB above its background, which passes over breaths and hum and needs no model. The invented lines are
other lines with their words shuffled.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from length import RATE, SAMPLE_BYTES, write_wav
from process import Sensevox

TOLERANCE = 0.3
FRAME = RATE // 100

# A line's text, and its true start if it is spoken.
Line = tuple[str, float | None]


def onset(samples: bytes) -> float:
    values = np.frombuffer(samples, np.int16).astype(float)
    power = (values[: len(values) // FRAME * FRAME].reshape(-1, FRAME) ** 2).mean(axis=1)
    background, loud = np.percentile(power, [10, 95])
    return int(np.argmax(power > max(loud / 10**1.2, background * 10**0.6))) * FRAME / RATE


def join(folder: Path) -> tuple[bytes, list[tuple[str, float]]]:
    audio, lines = b"", []
    for row in (folder / "refs.tsv").read_text().splitlines():
        name, text = row.split("\t")
        decode = ["ffmpeg", "-v", "error", "-i", str(folder / f"{name}.flac"), "-f", "s16le", "-"]
        samples = subprocess.run(decode, capture_output=True, check=True).stdout
        lines.append((text.capitalize() + ".", len(audio) / SAMPLE_BYTES / RATE + onset(samples)))
        audio += samples
    return audio, lines


def spoil(lines: list[Line], missing: bool, invented: bool) -> list[Line]:
    generator, tenth = random.Random(1), len(lines) // 10
    spoilt = list(lines)
    for _ in range(tenth if missing else 0):
        del spoilt[generator.randrange(len(spoilt))]
    for _ in range(tenth if invented else 0):
        words = generator.choice(lines)[0].lower().rstrip(".").split()[:20]
        generator.shuffle(words)
        spoilt.insert(generator.randrange(len(spoilt) + 1), (" ".join(words).capitalize() + ".", None))
    return spoilt


def measure(sensevox: Sensevox, audio: Path, lines: list[Line], title: str) -> None:
    script = audio.with_suffix(".txt")
    script.write_text("".join(text + "\n" for text, _ in lines))
    run = sensevox.run("align", str(audio), str(script), "--format", "json")
    result = json.loads(run.output)
    pairs = list(zip((start for _, start in lines), result["segments"], strict=True))
    errors = [abs(own["start"] - start) if own["aligned"] else np.inf for start, own in pairs if start is not None]
    invented = [own["aligned"] for start, own in pairs if start is None]
    unwritten = sum("not in the text" in warning for warning in result.get("warnings", []))
    print(
        f"{title}: {sum(error <= TOLERANCE for error in errors)} of {len(errors)} lines within {TOLERANCE} s "
        f"(median {np.median(errors):.2f}, worst {max(errors):.2f}); "
        f"{invented.count(False)} of {len(invented)} invented lines and {unwritten} other speech reported; "
        f"{run.seconds:.1f} s, {run.peak_megabytes:.0f} MB",
        flush=True,
    )


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("executable")
    parser.add_argument("model")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=1, help="how often the utterances are said; 26 make three hours")
    parser.add_argument("--only", choices=["exact", "missing", "invented", "both"], help="run one kind of script")
    end = arguments.index("--") if "--" in arguments else len(arguments)
    settings = parser.parse_args(arguments[:end])
    sensevox = Sensevox(settings.executable, ["--model", settings.model, *arguments[end + 1 :]])
    samples, once = join(settings.folder)
    seconds = len(samples) / SAMPLE_BYTES / RATE
    lines: list[Line] = [(text, start + seconds * turn) for turn in range(settings.repeats) for text, start in once]
    with tempfile.TemporaryDirectory() as folder:
        audio = Path(folder) / "joined.wav"
        write_wav(audio, samples, settings.repeats)
        for kind in [settings.only] if settings.only else ["exact", "missing", "invented", "both"]:
            measure(sensevox, audio, spoil(lines, kind in ("missing", "both"), kind in ("invented", "both")), kind)


if __name__ == "__main__":
    main(sys.argv[1:])
