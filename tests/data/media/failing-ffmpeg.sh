#!/bin/sh
# Stands in for an ffmpeg that fails after writing some audio.
printf '[info] Input #0\n[info] Stream #0:0: Audio: ac3\n[info] Stream mapping:\n' >&2
cat "$(dirname "$0")/live.webm"
echo '[fatal] out of memory' >&2
exit 1
