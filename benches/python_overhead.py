"""Times the Python module against the command line, in pairs of whole processes that do the same work. Unix only.

    python benches/python_overhead.py -m MODEL --copies 200 clip.wav

Run it with a Python that has the wheel. Each side loads the model, transcribes the inputs and prints their JSON.
The figures are the medians of the pairs, with the middle half of the ratios, so that a busy machine shows.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

PROGRAM = """
import sys, sensevox
name, backend, vad, *inputs = sys.argv[1:]
model = sensevox.load(name, backend=backend, vad=vad)
for result in model.transcribe_many(inputs):
    assert result.segments
    sys.stdout.write(result.to_format("jsonl"))
"""


def run(command: list[str]) -> tuple[float, float, bytes]:
    """Gives the wall time, the CPU time and the output."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=output) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.perf_counter() - started
        if process.returncode != 0:
            sys.exit(f"{command[0]} failed")
        output.seek(0)
        return seconds, usage.ru_utime + usage.ru_stime, output.read()


def repeatable_output(command: list[str]) -> list[str]:
    """Each line whole from the CPU, but only its text from a GPU, where the rest can differ from run to run."""
    rows = [(line.decode(), json.loads(line)) for line in run(command)[2].splitlines()]
    return [line if row["backend"] == "cpu" else row["text"] for line, row in rows]


def report(title: str, pairs: list[tuple[float, float]]) -> None:
    command, module = (statistics.median(side) for side in zip(*pairs, strict=True))
    low, middle, high = statistics.quantiles([ours / theirs - 1 for theirs, ours in pairs], n=4)
    print(f"{title}: command {command:.3f} s, module {module:.3f} s, {middle:+.1%} ({low:+.1%} to {high:+.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("audio", type=Path)
    parser.add_argument("-m", "--model", required=True)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--vad", default="fsmn")
    parser.add_argument("--copies", type=int, default=1, help="transcribe this many copies as one batch")
    parser.add_argument("--pairs", type=int, default=10)
    settings = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        inputs = [os.path.join(folder, f"{index}{settings.audio.suffix}") for index in range(settings.copies)]
        for path in inputs:
            Path(path).write_bytes(settings.audio.read_bytes())
        flags = ["-q", "--format=jsonl", "-m", settings.model, "--backend", settings.backend, "--vad", settings.vad]
        command = [os.path.join(sysconfig.get_path("scripts"), "sensevox"), *flags, *inputs]
        module = [sys.executable, "-I", "-c", PROGRAM, settings.model, settings.backend, settings.vad, *inputs]
        # These also bring the files into the page cache.
        if repeatable_output(command) != repeatable_output(module):
            sys.exit("the module's output differs from the command's")
        # Each side goes first in turn.
        orders = [1 if index % 2 else -1 for index in range(settings.pairs)]
        pairs = [[run(side) for side in [command, module][::order]][::order] for order in orders]
    report("wall time", [(theirs[0], ours[0]) for theirs, ours in pairs])
    report("CPU time", [(theirs[1], ours[1]) for theirs, ours in pairs])


if __name__ == "__main__":
    main()
