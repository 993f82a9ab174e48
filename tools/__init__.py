"""Generators of the test data. Run them from the top of the checkout, as `python3 -m tools.NAME`."""

from pathlib import Path

DATA = Path(__file__).resolve().parent.parent / "tests/data"
