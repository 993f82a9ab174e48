#!/bin/sh
# Writes film.ja.srt beside film.mkv, which is where players look for subtitles and learn their language.
set -eu
[ $# -ge 2 ] || { echo "usage: $0 VIDEO LANGUAGE [sensevox options]" >&2; exit 2; }
video=$1 language=$2
shift 2

name=$(basename -- "$video")
exec sensevox "$@" --language "$language" --output "$(dirname -- "$video")/${name%.*}.$language.srt" -- "$video"
