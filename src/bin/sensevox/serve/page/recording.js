// What the microphone has heard.

const HEADER_BYTES = 44;

export class Recording {
  /** 16-bit samples, as blobs so that the browser can move a long recording to disk. */
  chunks = [];
  rate = 0;
  isDownloaded = false;

  get seconds() {
    return this.rate && bytesOf(this.chunks) / 2 / this.rate;
  }

  wav(name, chunks = this.chunks) {
    const [long, short] = [(...values) => new Uint32Array(values), (...values) => new Uint16Array(values)];
    const format = ["fmt ", long(16), short(1, 1), long(this.rate, 2 * this.rate), short(2, 16)];
    const head = ["RIFF", long(HEADER_BYTES - 8 + bytesOf(chunks)), "WAVE", ...format, "data", long(bytesOf(chunks))];
    return new File([...head, ...chunks], name, { type: "audio/wav" });
  }

  /** Files of at most `maxBytes`, each with its `start` in seconds. They end at the quietest of their last moments. */
  async parts(name, maxBytes) {
    const [whole, parts, moment] = [new Blob(this.chunks), [], 2 * Math.round(this.rate / 4)];
    for (let start = 0, end; start < whole.size; start = end) {
      end = Math.min(whole.size, start + 2 * Math.floor((maxBytes - HEADER_BYTES) / 2));
      if (end < whole.size) {
        const first = end - moment * Math.min(80, Math.floor((end - start) / moment / 2));
        const samples = new Int16Array(await whole.slice(first, end).arrayBuffer());
        const level = (at) => samples.subarray((at * moment) / 2, ((at + 1) * moment) / 2).reduce((sum, own) => sum + own * own, 0);
        const levels = Array.from({ length: (end - first) / moment }, (_, at) => level(at));
        if (levels.length) end = first + levels.lastIndexOf(Math.min(...levels)) * moment + 2 * Math.floor(moment / 4);
      }
      parts.push({ file: this.wav(name, [whole.slice(start, end)]), start: start / 2 / this.rate });
    }
    return parts;
  }
}

const bytesOf = (chunks) => chunks.reduce((sum, chunk) => sum + chunk.size, 0);
