"""Runs examples/ray/transcribe.py on two nodes on loopback, and kills an actor and a sensevox in mid-run.

It takes the example's arguments. The test that calls it checks the results.
"""

import os
import sys
import tempfile
import threading
import time
from contextlib import suppress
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


def await_busy_sensevox(other_than: psutil.Process | None = None) -> psutil.Process:
    while True:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                is_resident = process != other_than and "--files-from" in process.cmdline()
                if is_resident and process.io_counters().read_chars > MID_RUN_BYTES:
                    return process
        time.sleep(0.02)


def kill_workers() -> None:
    """In turn, since Ray may finish before it has started a second actor."""
    first = await_busy_sensevox()
    first.kill()
    actor = await_busy_sensevox(other_than=first).parent()
    assert actor
    actor.kill()
    print("killed an actor and a sensevox process", file=sys.stderr)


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
            threading.Thread(target=kill_workers, daemon=True).start()
            transcribe.main(sys.argv[1:])
        finally:
            ray.shutdown()
            cluster.shutdown()


if __name__ == "__main__":
    main()
