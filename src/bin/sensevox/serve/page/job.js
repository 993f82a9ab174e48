// A file or recording with its transcript. It sends `change` whenever anything about it changes, and `audio` as it records.

import { History } from "./history.js";
import { plain } from "./wording.js";

export class Job extends EventTarget {
  /** Ids sort by age. */
  id = `${Date.now()}-${String(Job.#count++).padStart(6, "0")}-${Math.random()}`;
  /** waiting, running, recording or finishing; and in the end done, stopped or failed. */
  state = "waiting";
  status = "Waiting";
  /** From 0 to 1, or null if it is not known. */
  progress = null;
  /** As in sensevox's JSON. The list only grows, unless it is replaced. */
  segments = [];
  /** The other keys of that JSON, once they are known. */
  facts = {};
  /** Live words that may yet change. */
  partial = "";
  /** What the user calls each of the server's speakers. */
  names = new Map();
  history = new History();
  revision = 0;
  downloadedRevision = 0;
  static #count = 0;
  #controller = new AbortController();

  /** A `recording` that is still going on gets its `media` when it ends. */
  constructor(name, media, recording = null) {
    super();
    Object.assign(this, { name, media, recording });
  }

  get signal() {
    return this.#controller.signal;
  }

  get isActive() {
    return !["done", "stopped", "failed"].includes(this.state);
  }

  get hasText() {
    return this.segments.length > 0;
  }

  get hasAudio() {
    return this.recording?.chunks.length > 0;
  }

  get isUnsaved() {
    return this.revision !== this.downloadedRevision;
  }

  get isAudioUnsaved() {
    return this.hasAudio && !this.recording.isDownloaded;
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

  replace(segments) {
    [this.segments, this.history] = [[], new History()];
    this.add(segments);
  }

  nameOf(speaker) {
    return this.names.get(speaker)?.trim() || speaker;
  }

  /** Makes a job that has ended ready for more work. */
  reopen() {
    this.#controller = new AbortController();
    this.update({ state: "waiting", status: "Waiting" });
  }

  async run(work) {
    if (this.state !== "waiting") return;
    try {
      await work(this);
      const warnings = (this.facts.warnings ?? []).map(plain);
      this.update({ state: "done", status: [this.hasText ? "Done." : "No speech was found.", ...warnings].join(" ") });
    } catch (error) {
      const [state, cause] = this.signal.aborted ? ["stopped", "Stopped."] : ["failed", error.message];
      this.update({ state, status: this.hasText ? `${cause} The text so far can be saved.` : cause });
    }
  }

  /** A recording ends in good order, however often it is told to. */
  stop() {
    if (["recording", "finishing"].includes(this.state)) return this.dispatchEvent(new Event("finish"));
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
