// Opens the microphone, and keeps what it hears.

const ADVICE = {
  NotAllowedError: "This page may not use the microphone. Allow it in the browser's settings for this site.",
  NotFoundError: "No microphone was found. Connect one and record again.",
  NotReadableError: "The microphone cannot be opened. Another program may be using it.",
};

export class Microphone {
  /** 16-bit samples, as blobs so that the browser can move a long recording to disk. */
  chunks = [];
  seconds = 0;
  onchunk = () => {};
  /** For a microphone that is unplugged. */
  onended = () => {};
  #stream;
  #context;

  /** Call `close` afterwards, whatever the outcome. */
  async open() {
    if (!navigator.mediaDevices) throw new Error("Browsers allow the microphone only on localhost or over HTTPS.");
    try {
      this.#stream = await navigator.mediaDevices.getUserMedia({ audio: true });
      this.#context = new AudioContext();
      await this.#context.audioWorklet.addModule("capture.js");
    } catch (error) {
      throw new Error(ADVICE[error.name] ?? "The microphone cannot be opened.");
    }
    const mono = { channelCount: 1, channelCountMode: "explicit", numberOfOutputs: 0 };
    const capture = new AudioWorkletNode(this.#context, "capture", mono);
    capture.port.onmessage = ({ data }) => {
      if (!this.#stream.active) return;
      this.chunks.push(new Blob([data]));
      this.seconds += data.byteLength / 2 / this.rate;
      this.onchunk(data);
    };
    this.#context.createMediaStreamSource(this.#stream).connect(capture);
    this.#stream.getTracks()[0].onended = () => this.onended();
  }

  get rate() {
    return this.#context.sampleRate;
  }

  close() {
    this.#stream?.getTracks().forEach((track) => track.stop());
    this.#context?.close().catch(() => {});
  }

  wav(name) {
    const size = this.chunks.reduce((sum, chunk) => sum + chunk.size, 0);
    const [long, short] = [(...values) => new Uint32Array(values), (...values) => new Uint16Array(values)];
    const format = ["fmt ", long(16), short(1, 1), long(this.rate, 2 * this.rate), short(2, 16)];
    const head = ["RIFF", long(36 + size), "WAVE", ...format, "data", long(size)];
    return new File([...head, ...this.chunks], name, { type: "audio/wav" });
  }
}
