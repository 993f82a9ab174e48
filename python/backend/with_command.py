"""maturin's build backend, with the real `sensevox` executable added to the wheel.

maturin builds either an extension module or an executable. It does pack the scripts that it finds in the wheel's data
folder, so this builds the executable first and puts it there.
"""

import argparse
import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import maturin
from maturin import build_sdist, prepare_metadata_for_build_editable, prepare_metadata_for_build_wheel

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

# maturin looks for a folder that is named after the module.
DATA = Path("sensevox._native.data")

# It would warn that pip does not use it.
os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"

Settings = Mapping[str, Any] | None


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    with staged_command(config_settings):
        return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    with staged_command(config_settings):
        return str(maturin.build_editable(wheel_directory, config_settings, metadata_directory))


@contextmanager
def staged_command(config_settings: Settings) -> Iterator[None]:
    executable = build_command(config_settings)
    try:
        (DATA / "scripts").mkdir(parents=True, exist_ok=True)
        shutil.copy(executable, DATA / "scripts")
        yield
    finally:
        shutil.rmtree(DATA)


def build_command(config_settings: Settings) -> str:
    if not shutil.which("cargo"):
        raise SystemExit("building sensevox needs Rust 1.89 or later; install it from https://rustup.rs")
    command = ["cargo", "build", "--release", "--locked", "--bin=sensevox", "--message-format=json-render-diagnostics"]
    # Both halves must be for the same machine.
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--target")
    if target := parser.parse_known_args(maturin.get_maturin_pep517_args(config_settings))[0].target:
        command.append(f"--target={target}")
    build = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if build.returncode != 0:
        raise SystemExit("cargo could not build the sensevox command; its message is above")
    messages = map(json.loads, build.stdout.splitlines())
    return str(next(message["executable"] for message in messages if message.get("executable")))
