"""Times whole runs on one recording in each common format, beside ffmpeg's decoding of it. Unix only; needs ffmpeg.

    python3 benches/media.py target/release/sensevox talk.flac FOLDER -m MODEL --vad fsmn-vad.gguf

The recording is repeated to fill about an hour, and the files are kept in FOLDER. Other options go to sensevox.
"""

import argparse
import statistics
import subprocess
import time
from pathlib import Path

from process import Sensevox

# Two microphones, so that an encoder cannot leave a channel out.
STEREO = "aresample=44100,pan=stereo|c0=c0|c1=0.8*c0,adelay=0|7S"
ENCODINGS = {
    "hour.wav": ["-ar", "16000", "-ac", "1"],
    "hour.mp3": ["-af", STEREO, "-b:a", "128k"],
    "hour.m4a": ["-af", STEREO, "-b:a", "128k"],
    "hour.flac": ["-af", STEREO, "-sample_fmt", "s16"],
    "hour.opus": ["-af", STEREO, "-b:a", "96k"],
}


def ffmpeg(*arguments: str) -> float:
    started = time.perf_counter()
    subprocess.run(["ffmpeg", "-v", "error", *arguments], check=True)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("executable")
    parser.add_argument("recording")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=13)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", choices=ENCODINGS, action="append")
    parser.add_argument("--beside-ffmpeg", action="store_true", help="also time ffmpeg's decoding to 16 kHz mono")
    settings, options = parser.parse_known_args()
    sensevox = Sensevox(settings.executable, options)
    for name in settings.only or ENCODINGS:
        path = str(settings.folder / name)
        if not Path(path).exists():
            ffmpeg("-stream_loop", str(settings.repeats - 1), "-i", settings.recording, *ENCODINGS[name], path)
        # This one brings the files into the page cache.
        sensevox.run(path)
        runs, peer = [], []
        for _ in range(settings.runs):
            runs.append(sensevox.run(path))
            if settings.beside_ffmpeg:
                peer.append(ffmpeg("-i", path, "-ac", "1", "-ar", "16000", "-f", "null", "-"))
        print(
            f"{name}: {statistics.median(run.seconds for run in runs):.2f} s,",
            f"{statistics.median(run.cpu_seconds for run in runs):.1f} s of CPU time,",
            f"{statistics.median(run.peak_megabytes for run in runs):.0f} MB",
            f"(ffmpeg {statistics.median(peer):.2f} s)" if peer else "",
            flush=True,
        )


if __name__ == "__main__":
    main()
