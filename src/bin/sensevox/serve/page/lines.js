// Draws a transcript's segments and speakers, and takes the user's corrections to them.

import { clock, create, element } from "./elements.js";
import { convert } from "./save.js";

/** As in the `html` format. */
const DOUBTFUL = 0.5;
const LONGEST_NAME = 100;
const [lines, speakers] = [element("lines"), element("speakers")];

let shown;

export function clearLines() {
  lines.replaceChildren();
  speakers.replaceChildren();
}

/** Adds only what is new, so that it disturbs nobody's typing. */
export function drawLines(job, isCorrecting) {
  if (shown?.segments !== job.segments) clearLines();
  shown = { job, segments: job.segments, isCorrecting };
  element("add-speaker").hidden = !isCorrecting || job.names.size === 0;
  for (const segment of job.segments.slice(lines.childElementCount)) lines.append(line(job, segment, isCorrecting));
  for (const speaker of [...job.names.keys()].slice(speakers.childElementCount)) speakers.append(nameBox(job, speaker));
}

/** The element that holds a segment's text. */
export const textOf = (segment) => lines.children[shown.segments.indexOf(segment)]?.lastChild;

/** For segments that were changed other than by typing. The caret stays in its line. */
export function redraw(job, segments) {
  for (const segment of segments) {
    const [old, fresh] = [textOf(segment), line(job, segment, shown.isCorrecting)];
    const hadFocus = old === document.activeElement;
    old.onblur = null;
    old.parentElement.replaceWith(fresh);
    if (!hadFocus) continue;
    fresh.lastChild.focus();
    getSelection().collapse(fresh.lastChild, fresh.lastChild.childNodes.length);
  }
  if (segments.length) job.revise();
  return fitWords(job, segments);
}

function undo(event, isRedo) {
  event.preventDefault();
  const changed = shown.job.history.step(isRedo);
  redraw(shown.job, changed);
  if (changed.length) textOf(changed[0]).scrollIntoView({ block: "nearest" });
}

addEventListener("keydown", (event) => {
  const key = (event.ctrlKey || event.metaKey) && !event.altKey && event.key.toLowerCase();
  const isOurs = shown && !element("viewer").hidden && !event.target.matches("input");
  if (isOurs && ["z", "y"].includes(key)) undo(event, event.shiftKey || key === "y");
});
// The same from a menu.
lines.addEventListener("beforeinput", (event) => event.inputType.startsWith("history") && undo(event, event.inputType === "historyRedo"));
element("add-speaker").onclick = () => {
  addSpeaker(shown.job);
  shown.job.revise();
  speakers.lastChild.focus();
  speakers.lastChild.select();
};

function line(job, segment, isCorrecting) {
  const time = create("button", { ariaLabel: `Play from ${clock(segment.start)}` }, clock(segment.start));
  time.dataset.start = Math.round(segment.start * 1000);
  const text = create("p", { className: "text", dir: "auto", lang: segment.language ?? "" }, ...words(segment));
  if (isCorrecting) makeEditable(text, job, segment);
  if (!segment.speaker) return create("li", {}, time, text);
  const speaker = isCorrecting ? speakerChoice(job, segment) : named("b", job, segment.speaker);
  speaker.className = "speaker";
  return create("li", {}, time, coloured(speaker, job, segment.speaker), text);
}

function timed(text, { start, end, probability }) {
  const doubt = probability < DOUBTFUL ? { className: "doubtful", title: `${Math.round(100 * probability)}% sure` } : {};
  const span = create("span", doubt, text);
  Object.assign(span.dataset, { start: Math.round(start * 1000), end: Math.round(end * 1000) });
  return span;
}

/** The text with its own spacing. Where the words do not fit it, it is timed as a whole. */
function words(segment) {
  const parts = [];
  let rest = segment.text;
  for (const word of segment.words) {
    const trimmed = rest.trimStart();
    if (!trimmed.startsWith(word.word)) return [timed(segment.text, segment)];
    parts.push(rest.slice(0, rest.length - trimmed.length), timed(word.word, word));
    rest = trimmed.slice(word.word.length);
  }
  return rest ? [timed(segment.text, segment)] : parts;
}

function makeEditable(text, job, segment) {
  let before;
  const change = (typed) => {
    job.history.note([segment], true);
    segment.text = typed.replace(/\s+/g, " ").trim();
    job.revise();
  };
  Object.assign(text, { contentEditable: "plaintext-only", role: "textbox", ariaLabel: `Text at ${clock(segment.start)}` });
  text.onfocus = () => (before = segment.text);
  text.oninput = () => change(text.innerText);
  text.onkeydown = (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Escape" && segment.text !== before) change((text.textContent = before));
    text.blur();
  };
  text.onblur = () => fitWords(job, [segment]);
}

/** The server gives corrected words their times. It does so again on saving, so a failure here loses nothing. */
async function fitWords(job, segments) {
  const letters = (text) => text.replace(/\s/g, "");
  const stale = segments.filter(({ text, words }) => text && letters(text) !== letters(words.map(({ word }) => word).join("")));
  const answer = stale.length && (await convert(job.json(stale), "jsonl").then((blob) => blob.text()).then(JSON.parse).catch(() => null));
  stale.forEach((segment, index) => {
    if (answer?.segments[index]?.text === segment.text) segment.words = answer.segments[index].words;
  });
  // The lines may have been drawn anew meanwhile.
  for (const segment of segments) {
    if (textOf(segment) !== document.activeElement) textOf(segment)?.replaceChildren(...words(segment));
  }
  lines.dispatchEvent(new Event("redraw"));
}

function coloured(target, job, speaker) {
  // Steps of the golden angle keep any number of hues apart.
  target.style.setProperty("--hue", 260 + 137.5 * [...job.names.keys()].indexOf(speaker));
  return target;
}

function named(tag, job, speaker) {
  const label = create(tag, { value: speaker }, job.nameOf(speaker));
  label.dataset.speaker = speaker;
  return label;
}

function nameBox(job, speaker) {
  const box = create("input", { value: job.names.get(speaker), placeholder: speaker, maxLength: LONGEST_NAME });
  box.ariaLabel = box.title = `Name of ${speaker}`;
  box.oninput = () => {
    job.names.set(speaker, box.value);
    for (const label of lines.querySelectorAll("[data-speaker]")) {
      if (label.dataset.speaker === speaker) label.textContent = job.nameOf(speaker);
    }
    job.revise();
  };
  return coloured(box, job, speaker);
}

function speakerChoice(job, segment) {
  const options = [...job.names.keys()].map((speaker) => named("option", job, speaker));
  const choice = create("select", { ariaLabel: `Speaker at ${clock(segment.start)}` }, ...options);
  choice.value = segment.speaker;
  choice.onchange = () => {
    job.history.note([segment]);
    coloured(choice, job, (segment.speaker = choice.value));
    job.revise();
  };
  return choice;
}

function addSpeaker(job) {
  let number = 1;
  while (job.names.has(`Speaker ${number}`)) number += 1;
  const speaker = `Speaker ${number}`;
  job.names.set(speaker, speaker);
  for (const choice of lines.querySelectorAll("select")) choice.append(named("option", job, speaker));
}
