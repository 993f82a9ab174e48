// Browsers only estimate where a time lies in an MP3, and miss by seconds if its bit rate varies. An MP4 has an index,
// so the same frames are played from inside one.

const KILOBITS = {
  first: [0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320],
  later: [0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160],
};
const RATES = [44_100, 48_000, 32_000];

/** Any other file comes back as it is. */
export async function seekable(file) {
  const bytesAt = async (start, end) => new Uint8Array(await file.slice(start, end).arrayBuffer());
  const tag = await bytesAt(0, 10);
  const start = text(tag, 0, 3) === "ID3" ? 10 + tag.subarray(6).reduce((size, byte) => 128 * size + byte, 0) : 0;
  if (!start && !header(tag, 0)) return file;
  const [bytes, frames] = [await bytesAt(start), []];
  for (let at = 0; at < bytes.length; ) {
    const frame = header(bytes, at);
    const follows = frames.length > 0 && frames.at(-1).at + frames.at(-1).size === at;
    const isReal = frame && at + frame.size <= bytes.length && (follows || header(bytes, at + frame.size)?.rate === frame.rate);
    if (isReal) frames.push({ ...frame, at });
    at += isReal ? frame.size : 1;
  }
  // An encoder's notes take the place of the first frame's sound.
  if (frames.length && /Xing|Info|VBRI/.test(text(bytes, frames[0].at, 44))) frames.shift();
  const isWhole = frames.reduce((sum, { size }) => sum + size, 0) > bytes.length / 2;
  return isWhole && frames.every(({ rate }) => rate === frames[0].rate) ? mp4(file.slice(start), frames) : file;
}

const text = (bytes, start, length) => String.fromCharCode(...bytes.subarray(start, start + length));

/** Of layer III. */
function header(bytes, at) {
  if (bytes[at] !== 0xff || (bytes[at + 1] & 0xe6) !== 0xe2) return null;
  const version = (bytes[at + 1] >> 3) & 3;
  const [kilobits, rate] = [KILOBITS[version === 3 ? "first" : "later"][bytes[at + 2] >> 4], RATES[(bytes[at + 2] >> 2) & 3] / [4, NaN, 2, 1][version]];
  const samples = version === 3 ? 1152 : 576;
  const size = Math.floor((samples * kilobits * 125) / rate) + ((bytes[at + 2] >> 1) & 1);
  return kilobits && rate ? { size, rate, samples, channels: bytes[at + 3] >> 6 === 3 ? 1 : 2 } : null;
}

function words(values) {
  const view = new DataView(new ArrayBuffer(4 * values.length));
  values.forEach((value, index) => view.setUint32(4 * index, value));
  return view;
}

/** Of ISO/IEC 14496-12. A list stands for its 32-bit words. */
function box(type, ...parts) {
  const content = new Blob(parts.map((part) => (Array.isArray(part) ? words(part) : part)));
  return new Blob([words([8 + content.size]), type, content]);
}

function mp4(data, frames) {
  const [{ rate, samples, channels }, count] = [frames[0], frames.length];
  const [head, length, zeros] = [box("ftyp", "isom", [0], "isommp41"), samples * count, (count) => Array(count).fill(0)];
  const matrix = [0x10000, 0, 0, 0, 0x10000, 0, 0, 0, 0x40000000];
  // The descriptors of a stream of MPEG-1 or MPEG-2 audio.
  const stream = new Uint8Array([3, 21, 0, 1, 0, 4, 13, samples === 1152 ? 0x6b : 0x69, 0x15, ...zeros(11), 6, 1, 2]);
  const table = box(
    "stbl",
    box("stsd", [0, 1], box("mp4a", [0, 1, 0, 0, channels * 0x10000 + 16, 0, rate * 0x10000], box("esds", [0], stream))),
    box("stts", [0, 1, count, samples]),
    box("stsc", [0, 1, 1, 1, 1]),
    box("stsz", [0, 0, count], frames.map(({ size }) => size)),
    box("stco", [0, count], frames.map(({ at }) => head.size + 8 + at)),
  );
  const media = box(
    "mdia",
    box("mdhd", [0, 0, 0, rate, length, 0x55c40000]),
    box("hdlr", [0, 0], "soun", zeros(4)),
    box("minf", box("smhd", [0, 0]), box("dinf", box("dref", [0, 1], box("url ", [1]))), table),
  );
  const track = box("trak", box("tkhd", [3, 0, 0, 1, 0, length, 0, 0, 0, 0x1000000], matrix, [0, 0]), media);
  const movie = box("moov", box("mvhd", [0, 0, 0, rate, length, 0x10000, 0x1000000, 0, 0], matrix, zeros(6), [2]), track);
  return new Blob([head, box("mdat", data), movie], { type: "audio/mp4" });
}
