"""Counts sensevox's errors on a corpus, beside faster-whisper's. Needs ffmpeg, jiwer and whisper-normalizer.

    python3 benches/accuracy.py target/release/sensevox ../shared/corpus FOLDER --peer small -- -m whisper-small

Each figure is followed by its deletions and insertions. FOLDER gets the transcripts, to be read, and keeps the peer's
for the next run. The peer also needs faster-whisper, transformers and torch.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from corpus import scoring
from corpus.sets import Set, read_set


def run_sensevox(command: list[str], sets: list[Set], output: Path) -> dict[Path, str]:
    recordings = "".join(f"{path}\n" for each in sets for path in each.references)
    with output.open("wb") as file:
        options = ["--quiet", "--files-from", "-", "--format", "jsonl"]
        subprocess.run([*command, *options], input=recordings.encode(), stdout=file, check=True)
    return read_texts(output)


def run_peer(size: str, each: Set, work: Path) -> dict[Path, str]:
    saved = work / f"faster-whisper-{size}" / f"{Path(each.name).name}.jsonl"
    if not saved.exists():
        from corpus import peer

        texts = peer.transcribe(size, each.references, work)
        rows = (json.dumps({"input": str(path), "text": text}, ensure_ascii=False) for path, text in texts.items())
        saved.parent.mkdir(exist_ok=True)
        saved.write_text("".join(f"{row}\n" for row in rows), encoding="utf-8")
    return read_texts(saved)


def read_texts(path: Path) -> dict[Path, str]:
    return {Path(row["input"]): row["text"] for row in map(json.loads, path.read_bytes().splitlines())}


def errors_in(each: Set, texts: dict[Path, str]) -> scoring.Errors:
    return scoring.add_up(scoring.count(said, texts[path], each.language) for path, said in each.references.items())


def read_limits(path: Path) -> dict[str, int]:
    rows = (line.split() for line in path.read_text().splitlines() if not line.startswith("#"))
    return {name: int(limit) for name, limit in rows}


def print_row(name: str, errors: list[scoring.Errors]) -> None:
    print(f"{name:18}{errors[0].units:6}  ", *(f"{each!s:26}" for each in errors), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sensevox")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer", metavar="SIZE", help="also run faster-whisper with this model, such as small")
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--sets", nargs="+", help="NAME-joined is a set as one recording [default: every folder]")
    chosen.add_argument("--limits", type=Path, help="run the sets in this file, and fail if one has more errors")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args, flags = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]

    work, limits = args.folder.resolve(), read_limits(args.limits) if args.limits else {}
    work.mkdir(parents=True, exist_ok=True)
    names = args.sets or list(limits) or sorted(table.parent.name for table in args.corpus.glob("*/refs.tsv"))
    sets = [read_set(args.corpus.resolve(), name, work) for name in names]
    ours = run_sensevox([args.sensevox, *flags], sets, work / "sensevox.jsonl")

    print(f"{'':18}{'units':>6}   {'sensevox':27}{'faster-whisper' if args.peer else ''}")
    rows = {}
    for each in sets:
        peers = [run_peer(args.peer, each, work)] if args.peer else []
        rows[each.name] = [errors_in(each, texts) for texts in [ours, *peers]]
        print_row(each.name, rows[each.name])
    print_row("total", [scoring.add_up(column) for column in zip(*rows.values(), strict=True)])
    if over := [name for name, limit in limits.items() if rows[name][0].total > limit]:
        sys.exit(f"more errors than {args.limits} allows: {', '.join(over)}")


if __name__ == "__main__":
    main()
