"""Runs examples/ray/transcribe.py on two nodes on loopback, and kills an actor and a sensevox in mid-run.

It takes the example's arguments. The test that calls it checks the results.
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


def residents() -> list[psutil.Process]:
    """The sensevox processes below this one."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "--files-from" in process.cmdline():
                found.append(process)
    return found


def kill_workers(output: Path) -> None:
    while not any(output.glob("*")) or len(victims := residents()) < 2:
        time.sleep(0.02)
    actor = victims[0].parent()
    assert actor
    actor.kill()
    victims[1].kill()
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
            threading.Thread(target=kill_workers, args=(Path(sys.argv[2]),), daemon=True).start()
            transcribe.main(sys.argv[1:])
        finally:
            ray.shutdown()
            cluster.shutdown()


if __name__ == "__main__":
    main()
