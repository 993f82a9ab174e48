"""Runs examples/ray/transcribe.py on two nodes on loopback, and kills two of its actors in mid-run.

It also makes `poison.wav`, which kills every actor that opens it. It takes the example's arguments, and the test that
calls it checks the results.
"""

import os
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from unittest import mock

# Ray reads these as it is imported. The first keeps every node on 127.0.0.1.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

import psutil
import ray
import transcribe
from ray.cluster_utils import Cluster

# About twenty of the test's clips.
MID_RUN_BYTES = 3_000_000
POISON = Path("poison.wav").absolute()


def is_transcribing(process: psutil.Process) -> bool:
    """The module names its threads."""
    return any(name.read_text() == "sensevox-job\n" for name in Path(f"/proc/{process.pid}/task").glob("*/comm"))


def await_busy_actor(other_than: psutil.Process | None = None) -> psutil.Process:
    """One that has read a number of clips since it began to transcribe."""
    read_before: dict[psutil.Process, int] = {}
    while True:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error, OSError):
                if process != other_than and is_transcribing(process):
                    read = process.io_counters().read_chars
                    if read - read_before.setdefault(process, read) > MID_RUN_BYTES:
                        return process
        time.sleep(0.02)


def kill_workers() -> None:
    """In turn, since Ray may finish before it has started a second actor."""
    first = await_busy_actor()
    first.kill()
    await_busy_actor(other_than=first).kill()
    print("killed an actor and its successor, each a sensevox process", file=sys.stderr)


def kill_readers_of_poison() -> None:
    while True:
        # Opening a named pipe waits for its reader.
        with POISON.open("wb"):
            reader = await_reader_of_poison()
            reader.kill()
            reader.wait()


def await_reader_of_poison() -> psutil.Process:
    while True:
        for process in psutil.Process().children(recursive=True):
            with suppress(OSError):
                if any(link.readlink() == POISON for link in Path(f"/proc/{process.pid}/fd").iterdir()):
                    return process
        time.sleep(0.02)


def main() -> None:
    # Even with usage statistics off, the dashboard's process asks cloud metadata services where it runs.
    with tempfile.TemporaryDirectory() as scratch, mock.patch("ray._private.node.Node.start_api_server"):
        os.environ["RAY_TMPDIR"] = scratch
        cluster = Cluster()
        try:
            for cores in (2, 1):
                cluster.add_node(num_cpus=cores, node_ip_address="127.0.0.1", include_dashboard=False)
            ray.init(address=cluster.address)
            assert len(ray.nodes()) == 2
            os.mkfifo(POISON)
            for killer in (kill_workers, kill_readers_of_poison):
                threading.Thread(target=killer, daemon=True).start()
            transcribe.main(sys.argv[1:])
        finally:
            ray.shutdown()
            cluster.shutdown()


if __name__ == "__main__":
    main()
