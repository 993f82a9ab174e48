"""Starts `sensevox serve` with the tiny stand-in, for the Python tests. The executable is the first argument."""

import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

DATA = Path(__file__).parent / "data"
ENGLISH = "Hello world, please open the kitchen window."
# The server is on loopback, which a proxy could not reach.
os.environ["no_proxy"] = "127.0.0.1"
# A speaker model in the user's cache would be loaded.
os.environ["SENSEVOX_MODELS"] = os.devnull
MODEL = ["-m", DATA / "standin-tiny-q8.gguf", "--vad", "energy", "--backend", "cpu", "--no-config"]


@contextmanager
def started(key, *options):
    """Gives the process and its URLs by their scheme, and checks at the end that SIGTERM stops it cleanly."""
    command = [sys.argv[1], "serve", "--port", "0", "--api-key", key, *MODEL, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as server:
        try:
            log = []
            while not log or not log[-1].startswith("listening on"):
                log.append(server.stderr.readline())
                assert log[-1], "".join(log)
            urls = {scheme: url for url, scheme in re.findall(r" on ((http|tcp)://\S+)", "".join(log))}
            threading.Thread(target=log.extend, args=(server.stderr,), daemon=True).start()
            yield server, urls
            server.terminate()
            assert server.wait(120) == 0, "".join(log)
        finally:
            server.kill()


@contextmanager
def serving(key, *options):
    """Gives the server's URL."""
    with started(key, *options) as (_, urls):
        yield urls["http"]
