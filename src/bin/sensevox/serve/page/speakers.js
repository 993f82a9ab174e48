// Gives speakers to a text that has none yet, and that may have been corrected.

/** The same text, with each segment divided where its speaker changes. */
export function labelled(segments, turns = []) {
  const speakerAt = ({ start, end }) => {
    const overlap = (turn) => Math.min(end, turn.end) - Math.max(start, turn.start);
    return turns.reduce((best, turn) => (best && overlap(best) >= overlap(turn) ? best : turn), null)?.speaker;
  };
  return segments.flatMap((segment) => {
    const runs = [];
    let offset = 0;
    for (const word of segment.words) {
      const [at, speaker] = [segment.text.indexOf(word.word, offset), speakerAt(word)];
      if (at < 0) return [{ ...segment, speaker: speakerAt(segment) }];
      if (!runs.length || runs.at(-1).speaker !== speaker) runs.push({ speaker, words: [], at: runs.length ? at : 0 });
      runs.at(-1).words.push(word);
      offset = at + word.word.length;
    }
    if (runs.length < 2) return [{ ...segment, speaker: runs[0]?.speaker ?? speakerAt(segment) }];
    return runs.map(({ speaker, words, at }, index) => ({
      ...segment,
      speaker,
      words,
      text: segment.text.slice(at, runs[index + 1]?.at).trim(),
      start: index ? words[0].start : segment.start,
      end: runs[index + 1] ? words.at(-1).end : segment.end,
    }));
  });
}
