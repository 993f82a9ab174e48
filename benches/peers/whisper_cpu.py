"""Times faster-whisper on the CPU: int8, greedy, with its VAD. Prints the text, then the time and peak memory.

    python3 -m benches.peers.whisper_cpu FOLDER base 2 plain talk.wav

It needs faster-whisper, transformers and torch. Loading the model counts; starting Python and converting it do not.
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path

from faster_whisper import BatchedInferencePipeline, WhisperModel


def convert(size: str, folder: Path) -> None:
    """In another process, which keeps PyTorch out of this one's peak memory."""
    converter = Path(sys.executable).with_name("ct2-transformers-converter")
    options = ["--quantization", "int8", "--copy_files", "tokenizer.json", "preprocessor_config.json"]
    subprocess.check_output([converter, "--model", f"openai/whisper-{size}", "--output_dir", folder, *options])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where converted models are kept")
    parser.add_argument("size", help="such as tiny, base or small")
    parser.add_argument("threads", type=int)
    parser.add_argument("mode", choices=["plain", "batched"])
    parser.add_argument("audio")
    args = parser.parse_args()
    converted = args.folder / f"whisper-{args.size}-int8"
    if not converted.exists():
        convert(args.size, converted)

    start = time.perf_counter()
    model = WhisperModel(str(converted), device="cpu", compute_type="int8", cpu_threads=args.threads)
    runner = BatchedInferencePipeline(model) if args.mode == "batched" else model
    segments, info = runner.transcribe(args.audio, language="en", beam_size=1, vad_filter=True)
    print("".join(segment.text for segment in segments).strip())
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{seconds:.1f} s, {info.duration / seconds:.1f}x real time, {peak // 1000} MB")


if __name__ == "__main__":
    main()
