"""Tiny untrained models, and what the original code computes with them. tests/data/seeded/README.md lists the files."""

import json
from pathlib import Path

from tools import DATA

FOLDER = DATA / "seeded"
CLIP = DATA / "clips/en.flac"


def write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, ensure_ascii=False) + "\n", "utf-8")
