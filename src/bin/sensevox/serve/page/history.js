// Undo and redo for a transcript. The browser's own would act on elements that have been drawn anew since.

/** Typing in one line is one step, until it pauses for this long. */
const TYPING_MS = 1500;

export class History {
  #done = [];
  #undone = [];
  #typedAt = -Infinity;

  get isEmpty() {
    return this.#done.length === 0;
  }

  /** Call it just before the segments change. */
  note(segments, isTyping = false) {
    const goesOn = isTyping && performance.now() - this.#typedAt < TYPING_MS && this.#done.at(-1)[0].segment === segments[0];
    if (!goesOn) this.#done.push(segments.map(snapshot));
    [this.#undone, this.#typedAt] = [[], isTyping ? performance.now() : -Infinity];
  }

  /** Gives the segments that it changed. */
  step(isRedo) {
    const [from, to] = isRedo ? [this.#undone, this.#done] : [this.#done, this.#undone];
    const states = from.pop() ?? [];
    if (states.length) to.push(states.map(({ segment }) => snapshot(segment)));
    this.#typedAt = -Infinity;
    return states.map(({ segment, ...state }) => Object.assign(segment, state));
  }
}

const snapshot = (segment) => ({ segment, text: segment.text, words: segment.words, speaker: segment.speaker });
