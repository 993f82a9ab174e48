"""Times whole runs of sensevox, and gives the median time and peak memory. Unix only.

    python3 benches/process.py target/release/sensevox -m MODEL talk.wav

Options that it does not know go to sensevox.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

# Where sensevox, NVIDIA's driver and Mesa keep compiled pipelines.
CACHE_VARIABLES = ["SENSEVOX_CACHE", "__GL_SHADER_DISK_CACHE_PATH", "MESA_SHADER_CACHE_DIR"]
MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    output: str


@dataclass
class Sensevox:
    executable: str
    options: list[str]

    def run(self, *arguments: str) -> Run:
        command = [self.executable, *arguments, "-q", *self.options]
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
            assert process.stdout
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.perf_counter() - started
        if process.returncode != 0:
            sys.exit(f"{' '.join(command)} failed")
        return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * MAXRSS_UNIT / 1e6, output)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("executable")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--first-run", action="store_true", help="start each run with empty pipeline caches")
    settings, options = parser.parse_known_args()
    sensevox = Sensevox(settings.executable, options)

    def run() -> Run:
        with tempfile.TemporaryDirectory() as folder:
            if settings.first_run:
                os.environ.update(dict.fromkeys(CACHE_VARIABLES, folder))
            return sensevox.run()

    # This one brings the files into the page cache.
    run()
    runs = [run() for _ in range(settings.runs)]
    times = sorted(run.seconds for run in runs)
    peak = statistics.median(run.peak_megabytes for run in runs)
    print(f"{statistics.median(times):.3f} s ({times[0]:.3f} to {times[-1]:.3f}), {peak:.0f} MB")


if __name__ == "__main__":
    main()
