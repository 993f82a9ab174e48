// An audio worklet that posts the microphone as 16-bit PCM, a tenth of a second at a time.

registerProcessor("capture", class extends AudioWorkletProcessor {
  samples = [];

  process([[channel = []]]) {
    this.samples.push(...channel);
    if (this.samples.length >= sampleRate / 10) {
      const pcm = Int16Array.from(this.samples.splice(0), (sample) => Math.max(-1, Math.min(1, sample)) * 32767);
      this.port.postMessage(pcm.buffer, [pcm.buffer]);
    }
    return true;
  }
});
