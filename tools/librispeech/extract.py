"""Copies the tests' 53 utterances out of LibriSpeech, and lists their transcripts in refs.tsv."""

import argparse
import shutil
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the unpacked LibriSpeech/test-clean")
    parser.add_argument("shared", type=Path, help="the folder of outside material")
    args = parser.parse_args()
    folder = args.shared / "librispeech"
    folder.mkdir(parents=True, exist_ok=True)
    lines = []
    for name in Path(__file__).with_name("utterances.txt").read_text("utf-8").split():
        speaker, chapter, _ = name.split("-")
        source = args.corpus / speaker / chapter
        shutil.copyfile(source / f"{name}.flac", folder / f"{name}.flac")
        transcripts = (source / f"{speaker}-{chapter}.trans.txt").read_text("utf-8").splitlines()
        lines.append(f"{name}\t{dict(line.split(' ', 1) for line in transcripts)[name]}\n")
    (folder / "refs.tsv").write_text("".join(lines), "utf-8")


if __name__ == "__main__":
    main()
