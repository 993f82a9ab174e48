"""Fails if the folders of the library, or those of the binary, import each other in a circle. Tests do not count."""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"


def imports(root: Path, root_file: str) -> dict[str, set[str]]:
    """What each module at the top of a crate uses of the others."""
    reexports = re.findall(r"pub use (\w+)::([^;]*);", (root / root_file).read_text("utf-8"))
    homes = {name: module for module, names in reexports for name in re.findall(r"(\w+)(?=,|}|$)", names)}
    found: dict[str, set[str]] = {}
    for file in root.rglob("*.rs"):
        parts = file.relative_to(root).with_suffix("").parts
        if parts[0] in ("bin", "testing") or "tests" in parts or file.name == root_file:
            continue
        code = re.sub(r"//.*", "", file.read_text("utf-8").split("#[cfg(test)]\nmod tests {")[0])
        paths = re.findall(r"\bcrate::(\{[^}]*}|\w+)", code)
        used = {homes.get(name, name) for path in paths for name in re.findall(r"(?<![:\w])\w+", path)}
        found.setdefault(parts[0], set()).update(used - {parts[0]})
    return found


def main() -> None:
    for root, root_file in (SOURCE, "lib.rs"), (SOURCE / "bin/sensevox", "main.rs"):
        try:
            TopologicalSorter(imports(root, root_file)).prepare()
        except CycleError as cycle:
            sys.exit(f"these modules of {root} import each other: {' <- '.join(cycle.args[1])}")


if __name__ == "__main__":
    main()
