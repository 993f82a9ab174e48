#!/bin/sh
# Transcribes every recording below a folder into text and JSON. Run it again to resume, or to take up new files.
set -eu
[ $# -ge 2 ] || { echo "usage: $0 RECORDINGS TRANSCRIPTS [sensevox options]" >&2; exit 2; }
recordings=$1 transcripts=$2
shift 2

exec sensevox "$@" --format txt,json --output-dir "$transcripts" --skip-existing -- "$recordings"
