// A file or recording with its transcript. It sends `change` whenever anything about it changes.

import { sentence } from "./server.js";

export class Job extends EventTarget {
  /** waiting, running, recording or finishing; and in the end done, stopped or failed. */
  state = "waiting";
  status = "Waiting";
  /** From 0 to 1, or null if it is not known. */
  progress = null;
  /** As in sensevox's JSON. */
  segments = [];
  /** The other keys of that JSON, once they are known. */
  facts = {};
  /** Live words that may yet change. */
  partial = "";
  /** What the user calls each of the server's speakers. */
  names = new Map();
  revision = 0;
  savedRevision = 0;
  #controller = new AbortController();

  /** A recording gets its `media` when it ends. */
  constructor(name, media = null) {
    super();
    Object.assign(this, { name, media, isRecording: !media, signal: this.#controller.signal });
  }

  get isActive() {
    return !["done", "stopped", "failed"].includes(this.state);
  }

  get hasText() {
    return this.segments.length > 0;
  }

  get isUnsaved() {
    return this.revision !== this.savedRevision;
  }

  update(changes = {}) {
    Object.assign(this, changes);
    this.dispatchEvent(new Event("change"));
  }

  /** Call it after any change to the segments or the names. */
  revise() {
    this.update({ revision: this.revision + 1 });
  }

  add(segments) {
    for (const segment of segments) {
      this.segments.push(segment);
      if (segment.speaker && !this.names.has(segment.speaker)) this.names.set(segment.speaker, segment.speaker);
    }
    if (segments.length) this.revise();
  }

  nameOf(speaker) {
    return this.names.get(speaker)?.trim() || speaker;
  }

  async run(work) {
    if (!this.isActive) return;
    try {
      await work(this);
      const warnings = (this.facts.warnings ?? []).map(sentence);
      this.update({ state: "done", status: [this.hasText ? "Done." : "No speech was found.", ...warnings].join(" ") });
    } catch (error) {
      const [state, cause] = this.signal.aborted ? ["stopped", "Stopped."] : ["failed", error.message];
      this.update({ state, status: this.hasText ? `${cause} The text so far can be saved.` : cause });
    }
  }

  /** A recording first ends in good order, and only a second call gives up on its last words. */
  stop() {
    if (this.state === "recording") return this.dispatchEvent(new Event("finish"));
    this.#controller.abort();
    if (this.state === "waiting") this.update({ state: "stopped", status: "Stopped." });
  }

  json(segments = this.segments) {
    const named = (part) => ({ ...part, speaker: this.nameOf(part.speaker) });
    const turns = this.facts.turns?.map(named);
    const own = segments.map((segment, id) => ({ ...named(segment), id }));
    return JSON.stringify({ schema: 1, ...this.facts, input: this.name, segments: own, turns });
  }
}
