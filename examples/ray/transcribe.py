"""Transcribes a corpus on a Ray cluster, with one resident sensevox for each GPU or group of cores.

    python transcribe.py list.txt results --gpus -- --language en

Every node needs the executable, and must see the recordings and the output folder at the same paths.
"""

import argparse
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import ray

SEGMENT = pa.struct(
    [
        ("start", pa.float64()),
        ("end", pa.float64()),
        ("text", pa.string()),
        ("language", pa.string()),
        ("emotion", pa.string()),
        ("confidence", pa.float64()),
    ]
)
# Stated, since a batch of only silent or failed files shows too little to infer it from.
SCHEMA = pa.schema(
    [
        ("input", pa.string()),
        ("duration", pa.float64()),
        ("text", pa.string()),
        ("segments", pa.list_(SEGMENT)),
        ("error", pa.string()),
    ]
)

Row = dict[str, Any]


class Worker:
    """Keeps one sensevox running, so that the model loads once. It ends by itself when its actor does."""

    def __init__(self, executable: str, options: list[str]) -> None:
        self.command = [
            executable,
            *options,
            *device_options(executable),
            "-q",
            "--files-from",
            "-",
            "--format",
            "jsonl",
        ]
        self.process = self.start()

    def start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __call__(self, batch: pa.Table) -> pa.Table:
        paths: list[str] = batch["item"].to_pylist()
        # A folder would be answered with a line for each file in it.
        rows: list[Row] = [{"input": path, "error": "this is a folder"} for path in paths if os.path.isdir(path)]
        files = [path for path in paths if not os.path.isdir(path)]
        answers = self.ask(files)
        # After a crash the rest go one by one, so that a file which causes it costs only itself.
        for path in files[len(answers) :]:
            answers += self.ask([path]) or [{"input": path, "error": "sensevox crashed on this file"}]
        return pa.Table.from_pylist(rows + answers, schema=SCHEMA)

    def ask(self, paths: list[str]) -> list[Row]:
        """Gives the answers in order: fewer than the paths if the process was killed, which is then replaced."""
        assert self.process.stdin and self.process.stdout
        with suppress(BrokenPipeError):
            self.process.stdin.write(b"".join(os.fsencode(path) + b"\n" for path in paths))
            self.process.stdin.flush()
        answers: list[Row] = []
        while len(answers) < len(paths):
            line = self.process.stdout.readline()
            if not line.endswith(b"\n"):
                if self.process.wait() >= 0:
                    raise RuntimeError(f"{self.command} gave up; its message is in this worker's log")
                self.process = self.start()
                break
            answers.append(json.loads(line))
        return answers


def device_options(executable: str) -> list[str]:
    """Ray assigns GPUs through CUDA's variable, which Vulkan does not read."""
    assigned = ray.get_gpu_ids()
    if not assigned:
        return ["--backend", "cpu"]
    devices = json.loads(subprocess.check_output([executable, "devices", "--json"]))["vulkan"]
    gpus = [device["index"] for device in devices if device["kind"] == "discrete"]
    if int(assigned[0]) >= len(gpus):
        raise RuntimeError(f"Ray assigned GPU {assigned[0]}, but Vulkan has {len(gpus)}; see `sensevox devices`")
    return ["--backend", "vulkan", "--device", str(gpus[int(assigned[0])])]


def parse(arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Options after -- go to sensevox.")
    parser.add_argument("list", type=Path, help="a UTF-8 file of paths, one a line")
    parser.add_argument("output", type=Path, help="a new folder for the results")
    parser.add_argument("--parquet", action="store_true", help="write Parquet, not JSON lines")
    parser.add_argument("--gpus", action="store_true", help="give each worker a GPU")
    parser.add_argument("--cpus", type=int, default=4, help="cores for each worker (default 4)")
    parser.add_argument("--batch-size", type=int, default=256, help="files for each task (default 256)")
    parser.add_argument("--sensevox", default="sensevox", help="the executable")
    end = arguments.index("--") if "--" in arguments else len(arguments)
    settings = parser.parse_args(arguments[:end])
    if settings.output.is_dir() and any(settings.output.iterdir()):
        parser.error(f"{settings.output} is not empty, and files would appear twice; name a new folder")
    return settings, arguments[end + 1 :]


def main(arguments: list[str]) -> None:
    settings, options = parse(arguments)
    lines = settings.list.read_text(encoding="utf-8-sig").split("\n")
    paths = list(dict.fromkeys(os.path.abspath(line) for line in lines if line.strip()))
    if not paths:
        sys.exit(f"{settings.list} names no files")

    ray.init(ignore_reinit_error=True)
    resources = ray.cluster_resources()
    # One core is left for writing the results.
    workers = int(resources.get("GPU", 0) if settings.gpus else (resources["CPU"] - 1) // settings.cpus)
    if workers < 1:
        sys.exit("the cluster has no room for a worker; lower --cpus, or leave out --gpus")

    batches = -(-len(paths) // settings.batch_size)
    results = ray.data.from_items(paths, override_num_blocks=batches).map_batches(
        Worker,
        fn_constructor_args=(settings.sensevox, [*options, "--threads", str(settings.cpus)]),
        batch_size=settings.batch_size,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(min_size=1, max_size=workers),
        num_cpus=settings.cpus,
        num_gpus=int(settings.gpus),
    )
    output = str(settings.output.absolute())
    if settings.parquet:
        results.write_parquet(output)
    else:
        results.write_json(output, force_ascii=False)


if __name__ == "__main__":
    main(sys.argv[1:])
