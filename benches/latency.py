"""Times how soon text comes from a long recording, how steadily, and how long a short request waits beside it.

    python3 benches/latency.py target/release/sensevox long.wav short.wav -m whisper-small

Options that it does not know go to sensevox. It prints JSON, with times in seconds.
"""

import argparse
import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from itertools import pairwise
from pathlib import Path
from typing import Any

from serve import serving

Event = dict[str, Any]


def cadence(texts: list[float], end: float) -> dict[str, float]:
    gap = max((later - earlier for earlier, later in pairwise(texts)), default=0)
    return {"first_text": round(texts[0], 2), "longest_gap": round(gap, 2), "whole": round(end, 2)}


def command_line(command: list[str]) -> dict[str, float]:
    started = time.perf_counter()
    with subprocess.Popen([*command, "-q", "--srt"], stdout=subprocess.PIPE) as process:
        assert process.stdout
        texts = [time.perf_counter() - started for _ in process.stdout]
    if process.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed")
    return cadence(texts, time.perf_counter() - started)


def stream(port: int, audio: Path) -> Iterator[tuple[float, Event]]:
    """Each event of a streamed answer, with its time."""
    part = '--boundary\r\nContent-Disposition: form-data; name="{}"{}\r\n\r\n{}'
    fields = [part.format(name, "", f"{value}\r\n") for name, value in [("stream", "true"), ("include[]", "progress")]]
    head = "".join([*fields, part.format("file", '; filename="audio"', "")])
    body = head.encode() + audio.read_bytes() + b"\r\n--boundary--\r\n"
    headers, started = {"Content-Type": "multipart/form-data; boundary=boundary"}, time.perf_counter()
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", "/v1/audio/transcriptions", body, headers)
        for line in connection.getresponse():
            if line.startswith(b"data:"):
                yield time.perf_counter() - started, json.loads(line.removeprefix(b"data:"))


def finish(port: int, audio: Path) -> list[tuple[float, Event]]:
    events = list(stream(port, audio))
    if not events or events[-1][1]["type"] != "transcript.text.done":
        raise SystemExit(f"{audio} was not transcribed")
    return events


def streamed(port: int, audio: Path) -> dict[str, float]:
    events = finish(port, audio)
    end, progress = events[-1][0], [(at, event) for at, event in events if event["type"] == "transcript.progress"]
    shares = [(0.0, 0.0), *((at / end, event["worked_ms"] / event["total_ms"]) for at, event in progress), (1.0, 1.0)]
    # A bar shows each share until the next comes.
    error = max(max(abs(since - share), abs(until - share)) for (since, share), (until, _) in pairwise(shares))
    texts = [at for at, event in events if event["type"] == "transcript.text.delta"]
    return {**cadence(texts, end), "largest_error_of_the_bar": round(error, 2)}


def short_requests(port: int, long: Path, short: Path) -> dict[str, float]:
    alone, beside = statistics.median(finish(port, short)[-1][0] for _ in range(3)), []
    with ThreadPoolExecutor(1) as threads:
        upload = threads.submit(finish, port, long)
        while True:
            time.sleep(3 * alone)
            if upload.done():
                break
            beside.append(finish(port, short)[-1][0])
        upload.result()
    if not beside:
        raise SystemExit(f"{long} is too short for a request to run beside it")
    times = {"alone": alone, "beside_median": statistics.median(beside), "beside_longest": max(beside)}
    return {name: round(seconds, 2) for name, seconds in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("executable")
    parser.add_argument("long", type=Path)
    parser.add_argument("short", type=Path)
    args, options = parser.parse_known_args()

    command = [args.executable, str(args.long), *options]
    print(json.dumps({"first 30 s alone": command_line([*command, "--end", "30"])}), flush=True)
    print(json.dumps({"command line": command_line(command)}), flush=True)
    with serving(args.executable, options) as (port, _, _):
        print(json.dumps({"short request": short_requests(port, args.long, args.short)}), flush=True)
        print(json.dumps({"stream": streamed(port, args.long)}))


if __name__ == "__main__":
    main()
