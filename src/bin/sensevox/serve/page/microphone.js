// Opens the microphone, and passes on what it hears.

const ADVICE = {
  NotAllowedError: "This page may not use the microphone. Allow it in the browser's settings for this site.",
  NotFoundError: "No microphone was found. Connect one and record again.",
  NotReadableError: "The microphone cannot be opened. Another program may be using it.",
};

/** All that the models hear. An hour is then 115 MB, a third of what the device's own rate would take. */
const RATE = 16_000;

export class Microphone {
  /** Gets 16-bit samples. */
  onchunk = () => {};
  /** For a microphone that is unplugged. */
  onended = () => {};
  #stream;
  #context;

  /** Call `close` afterwards, whatever the outcome. */
  async open() {
    if (!navigator.mediaDevices) throw new Error("Browsers allow the microphone only on localhost or over HTTPS.");
    let source;
    try {
      this.#stream = await navigator.mediaDevices.getUserMedia({ audio: true });
      source = this.#connect();
      await this.#context.audioWorklet.addModule("capture.js");
    } catch (error) {
      throw new Error(ADVICE[error.name] ?? "The microphone cannot be opened.");
    }
    const mono = { channelCount: 1, channelCountMode: "explicit", numberOfOutputs: 0 };
    const capture = new AudioWorkletNode(this.#context, "capture", mono);
    capture.port.onmessage = ({ data }) => this.#stream.active && this.onchunk(data);
    source.connect(capture);
    this.#stream.getTracks()[0].onended = () => this.onended();
  }

  #connect() {
    this.#context = new AudioContext({ sampleRate: RATE });
    try {
      return this.#context.createMediaStreamSource(this.#stream);
    } catch {
      // Older versions of Firefox cannot resample a stream.
      this.#context.close();
      this.#context = new AudioContext();
      return this.#context.createMediaStreamSource(this.#stream);
    }
  }

  get rate() {
    return this.#context.sampleRate;
  }

  close() {
    this.#stream?.getTracks().forEach((track) => track.stop());
    this.#context?.close().catch(() => {});
  }
}
