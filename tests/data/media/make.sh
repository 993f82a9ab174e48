#!/usr/bin/env bash
# Rewrites the media beside it from ../clips. Needs ffmpeg, sox and fdkaac.
# Each holds the first 3 s of en.flac; a second track holds those of zh.flac.
set -euo pipefail
cd "$(dirname "$0")"
en=(-t 3 -i ../clips/en.flac)
zh=(-t 3 -i ../clips/zh.flac)
picture=(-f lavfi -i color=s=16x16:r=2:d=5)
write() { ffmpeg -nostdin -v error -y "${@:1:$#-1}" -fflags +bitexact "${@: -1}"; }
pipe() { ffmpeg -nostdin -v error "${@:1:$#-1}" -fflags +bitexact - | cat >"${@: -1}"; }

write "${en[@]}" -ar 44100 -ac 2 -b:a 48k stereo.mp3
write "${en[@]}" -q:a 7 -write_xing 0 no-length.mp3
write "${en[@]}" -b:a 32k mono.aac
write "${en[@]}" -ar 22050 -ac 2 -b:a 32k stereo.aac
write "${en[@]}" -ar 48000 -b:a 32k index-last.m4a
write "${en[@]}" -b:a 32k -movflags faststart index-first.m4a
write "${en[@]}" -b:a 32k -movflags empty_moov -frag_duration 250000 fragments.m4a
write "${picture[@]}" -itsoffset 2 "${en[@]}" -c:v mpeg4 -b:a 32k late.mp4
write "${picture[@]}" "${en[@]}" "${zh[@]}" -map 0 -map 1 -map 2 -c:v mpeg4 -b:a 32k tracks.mp4
write "${picture[@]}" -c:v mpeg4 no-audio.mp4
hevc=(-c:v libx265 -x265-params log-level=0:bframes=0 -b:a 32k)
write "${picture[@]}" "${en[@]}" "${hevc[@]}" hevc.mp4
write "${picture[@]}" "${en[@]}" "${hevc[@]}" -movflags empty_moov -frag_duration 1000000 hevc-fragments.mp4
write "${en[@]}" -ar 8000 -c:a pcm_s16be pcm.mov
write "${en[@]}" -ar 8000 -c:a alac alac.caf
write "${en[@]}" -ar 22050 -page_duration 250000 vorbis.ogg
write "${en[@]}" -c:a libopus -b:a 24k -page_duration 250000 opus.ogg
write "${en[@]}" -af 'pan=5.1|FC=c0' -c:a libopus -b:a 96k centre-of-six.opus
write "${en[@]}" -af 'pan=5.1|FC=c0' -b:a 64k centre-of-six.m4a
write "${en[@]}" -af 'pan=7.1|FC=c0' -b:a 64k centre-of-eight.aac
pipe "${en[@]}" -ar 48000 -c:a libopus -b:a 24k -f webm live.webm
write "${picture[@]}" -itsoffset 10 "${en[@]}" -c:v mpeg4 -c:a libvorbis late.mkv
write "${en[@]}" -af "asetnsamples=800,asetpts='PTS+gte(T,1.7)*5/TB'" -c:a libopus -b:a 24k jump.mka
write "${en[@]}" -ar 8000 -c:a adpcm_ima_wav ima.wav
write "${en[@]}" -ar 8000 -c:a adpcm_ms ms.wav
pipe "${en[@]}" -ar 8000 -c:a pcm_mulaw -f aiff no-length.aiff
write "${en[@]}" -ar 32000 -c:a ac3 -b:a 32k ac3.mka
write "${en[@]}" -c:a mp2 -b:a 32k mp2.mp4
write "${en[@]}" -t 1.1 -ar 32000 -c:a mp2 -b:a 224k mono-224k.mp2
he_aac() { ffmpeg -nostdin -v error "${en[@]}" -ar 44100 -ac 2 -f wav - | fdkaac -S -I -b 32 "${@:1:$#-1}" -o "${@: -1}" -; }
he_aac -p 5 --include-sbr-delay he-aac.m4a
he_aac -p 5 -f 2 he-aac.aac
write -i he-aac.aac -c copy he-aac.mka
sox -D ../clips/en.flac -r 8000 -C 7 -t amr-nb pause.amr trim 0 3 pad 20@1.7
{
  ffmpeg -nostdin -v error "${en[@]}" -ar 32000 -c:a ac3 -b:a 32k -f mpegts -
  ffmpeg -nostdin -v error "${en[@]}" -b:a 32k -output_ts_offset 5 -f mpegts -
} >two-codecs.ts
