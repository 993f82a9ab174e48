"""Builds the tests, and prints the options, one a line, with which rustc links to that library and its dependencies.

Another package that depended on this one would make cargo compile the library again.
"""

import json
import subprocess
from pathlib import Path

# Build scripts and macros get their own copies of some crates, which are not optimised.
HOST_OPT_LEVEL = "0"


def cargo(arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments.split(), "--locked"], encoding="utf-8")


def main() -> None:
    graph = json.loads(cargo("metadata --format-version 1 --filter-platform x86_64-unknown-linux-gnu"))["resolve"]
    root = next(node for node in graph["nodes"] if node["id"] == graph["root"])
    names = {dependency["pkg"]: dependency["name"] for dependency in root["deps"]} | {root["id"]: "sensevox"}
    build = cargo("test --release --no-run --test cli --message-format json-render-diagnostics")
    for message in map(json.loads, build.splitlines()):
        if message["reason"] != "compiler-artifact" or message["profile"]["opt_level"] == HOST_OPT_LEVEL:
            continue
        for file in map(Path, message["filenames"]):
            if file.suffix == ".rlib" and message["package_id"] in names:
                print(f"--extern={names[message['package_id']]}={file}")
    print("-Ldependency=target/release/deps")


if __name__ == "__main__":
    main()
