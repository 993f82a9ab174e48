#!/usr/bin/env bash
# Rewrites the media beside it from ../clips. Needs ffmpeg and perl. The tests derive the plain WAV cases themselves.
set -euo pipefail
cd "$(dirname "$0")"
ff() { ffmpeg -nostdin -v error -y "$@"; }
write() { ff "${@:1:$#-1}" -fflags +bitexact "${@: -1}"; }
a_then_b() { write -i a.wav -i b.wav -filter_complex "concat=v=0:a=1,asetpts='PTS+gte(T,4.8)*$1/TB'" -c:a aac "$2"; }

write -i ../clips/en.flac a.wav
write -i ../clips/en-happy.flac b.wav
write -i a.wav -ar 44100 -ac 2 a.mp3
write -i a.wav -ar 48000 a.m4a
write -i a.wav -ar 22050 a.ogg
write -i a.wav -ar 8000 -c:a pcm_mulaw phone.wav
write -i a.wav -c:a libopus note.ogg
write -i a.wav -c:a libopus note.webm
# Browsers leave the sizes of clusters unknown.
ff -i a.wav -c:a libopus -cluster_time_limit 1000 -fflags +bitexact -f webm - | perl -0777 -pe \
  's/(\x1f\x43\xb6\x75)(?:([\x40-\x7f].)|[\x20-\x3f]..)/$1 . ($2 ? "\x7f\xff" : "\x3f\xff\xff")/gse' >browser.webm
write -i a.wav -f lavfi -i 'nullsrc=s=300x300:d=0.04,geq=random(1)*255:128:128' -map 0 -map 1 -ar 44100 -c:v png \
  -id3v2_version 3 cover.mp3
write -f lavfi -i color=s=64x64:r=5:d=5 -i a.wav -i b.wav -map 0 -map 1 -map 2 -c:v mpeg4 -c:a aac tracks.mp4
write -f lavfi -i color=s=64x64:r=5:d=15 -itsoffset 10 -i a.wav -c:v mpeg4 -c:a flac late.mkv
a_then_b 5 jump.mkv
write -i a.wav -af 'asetpts=PTS+90000/TB' -c:a flac -copyts next-day.mkv
