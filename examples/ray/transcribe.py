"""Transcribes a corpus on a Ray cluster, with one loaded model for each GPU or group of cores.

    python transcribe.py list.txt results --gpus -- --language en

Every node needs the sensevox package, and must see the recordings and the output folder at the same paths.
"""

import argparse
import os
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import pyarrow as pa
import ray
import sensevox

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

# A file is given up once it has been alone in this many workers that died.
MAX_CRASHES = 2
# What `--vad-maxseg 0` means on the command line.
UNLIMITED_SEGMENT_MS = 60_000
# The keywords that `sensevox.load` does not take.
FOR_EACH_FILE = ["start", "end", "track", "split_channels", "sample_rate", "raw_format"]

Row = dict[str, Any]
Keywords = dict[str, Any]


class Ledger:
    """Outlives the workers. Without it, Ray would try a file that crashes them for ever."""

    def __init__(self) -> None:
        self.unfinished: Counter[str] = Counter()

    def begin(self, work: str) -> int:
        """Gives the number of earlier tries that never ended."""
        self.unfinished[work] += 1
        return self.unfinished[work] - 1

    def end(self, work: str) -> None:
        del self.unfinished[work]


class Worker:
    """Loads the model once, and transcribes batches of paths with it."""

    def __init__(self, keywords: Keywords, ledger: Any) -> None:  # noqa: ANN401
        keywords = keywords | device_keywords()
        self.options = {name: keywords.pop(name) for name in FOR_EACH_FILE if name in keywords}
        self.model = sensevox.load(**keywords)
        self.ledger = ledger

    def __call__(self, batch: pa.Table) -> pa.Table:
        paths: list[str] = batch["item"].to_pylist()
        rows = self.transcribe(paths, f"the batch from {paths[0]}", most_crashes=1)
        # After a crash the files go one by one, so that a file which causes it costs only itself.
        for path in paths[len(rows) :]:
            rows += self.transcribe([path], path, MAX_CRASHES) or [failure(path, "sensevox crashed on this file")]
        return pa.Table.from_pylist(rows, schema=SCHEMA)

    def transcribe(self, paths: list[str], work: str, most_crashes: int) -> list[Row]:
        """Gives no rows if this work has crashed too often."""
        if ray.get(self.ledger.begin.remote(work)) >= most_crashes:
            return []
        results = self.model.transcribe_many(paths, return_exceptions=True, **self.options)
        rows = [to_row(path, result) for path, result in zip(paths, results, strict=True)]
        ray.get(self.ledger.end.remote(work))
        return rows


def to_row(path: str, result: sensevox.Transcript | Exception) -> Row:
    if isinstance(result, sensevox.Transcript):
        return result.to_dict()
    if isinstance(result, IsADirectoryError):
        return failure(path, "this is a folder")
    if isinstance(result, FileNotFoundError):
        return failure(path, "no such file")
    return failure(path, str(result).removeprefix(f"{path}: "))


def failure(path: str, error: str) -> Row:
    return {"input": path, "error": error}


def device_keywords() -> Keywords:
    """Ray assigns GPUs through CUDA's variable, which Vulkan does not read."""
    assigned = ray.get_gpu_ids()
    if not assigned:
        return {"backend": "cpu"}
    gpus = [device.index for device in sensevox.devices() if device.kind == "discrete"]
    if int(assigned[0]) >= len(gpus):
        raise RuntimeError(f"Ray assigned GPU {assigned[0]}, but Vulkan has {len(gpus)}; see `sensevox devices`")
    return {"backend": "vulkan", "device": gpus[int(assigned[0])]}


def parse_flags(flags: list[str]) -> Keywords:
    """Reads the command line's flags for the model, recognition and input as the module's keywords."""

    def lines(path: str) -> list[str]:
        content = Path(path).read_bytes()
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        return [line.strip() for line in text.splitlines() if line.strip()]

    def rules(path: str) -> list[tuple[str, str]]:
        return [(wrong, right) for wrong, right in (line.split("=>", 1) for line in lines(path))]

    def seconds(time: str) -> float:
        return sum(float(part) * 60.0**place for place, part in enumerate(reversed(time.split(":"))))

    parser = argparse.ArgumentParser("transcribe.py LIST OUTPUT --", argument_default=argparse.SUPPRESS)
    parser.add_argument("-m", "--model")
    parser.add_argument("-l", "--language", action="append")
    for flag in ("backend", "chinese", "cpu-kernels", "hub", "kernels", "prompt", "quantize", "raw-format", "vad"):
        parser.add_argument(f"--{flag}")
    for flag in ("beam-size", "threads", "track", "vad-silence"):
        parser.add_argument(f"--{flag}", type=int)
    for flag in ("ids", "keep-tags", "split-channels", "translate"):
        parser.add_argument(f"--{flag}", action="store_true")
    for flag in ("cmvn", "itn"):
        parser.add_argument(f"--no-{flag}", dest=flag, action="store_false")
    for flag in ("start", "end"):
        parser.add_argument(f"--{flag}", type=seconds)
    parser.add_argument("--vad-maxseg", type=lambda limit: int(limit) or UNLIMITED_SEGMENT_MS)
    parser.add_argument("--raw", dest="sample_rate", type=int)
    parser.add_argument("--hotword", dest="hotwords", action="append")
    parser.add_argument("--hotwords", action="extend", type=lines)
    parser.add_argument("--replace", action="extend", type=rules)
    parser.add_argument("--device", dest="ignored", help="has no effect, since Ray assigns the GPUs")
    parser.add_argument("-q", "--quiet", dest="ignored", action="store_true", help="has no effect")
    parser.add_argument("--max-line-width", "--max-lines", "--max-cue-seconds", dest="ignored", help="has no effect")
    try:
        keywords = vars(parser.parse_args(flags))
    except OSError as error:
        parser.error(str(error))
    keywords.pop("ignored", None)
    keywords["replace"] = dict(keywords.get("replace", []))
    if "sample_rate" in keywords:
        keywords.setdefault("raw_format", "s16le")
    return keywords


def parse(arguments: list[str]) -> tuple[argparse.Namespace, Keywords]:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Options after -- are sensevox's own.")
    parser.add_argument("list", type=Path, help="a UTF-8 file of paths, one a line")
    parser.add_argument("output", type=Path, help="a new folder for the results")
    parser.add_argument("--parquet", action="store_true", help="write Parquet, not JSON lines")
    parser.add_argument("--gpus", action="store_true", help="give each worker a GPU")
    parser.add_argument("--cpus", type=int, default=4, help="cores for each worker (default 4)")
    parser.add_argument("--batch-size", type=int, default=256, help="files for each task (default 256)")
    parser.add_argument("--sensevox", help="has no effect, since the workers use the module")
    end = arguments.index("--") if "--" in arguments else len(arguments)
    settings = parser.parse_args(arguments[:end])
    if settings.output.is_dir() and any(settings.output.iterdir()):
        parser.error(f"{settings.output} is not empty, and files would appear twice; name a new folder")
    return settings, parse_flags(arguments[end + 1 :])


def main(arguments: list[str]) -> None:
    settings, keywords = parse(arguments)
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
    ledger = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)(Ledger).remote()
    results = ray.data.from_items(paths, override_num_blocks=batches).map_batches(
        Worker,
        fn_constructor_args=(keywords | {"threads": settings.cpus}, ledger),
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
