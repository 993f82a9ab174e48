// Finds text in the job on show, in any letter case, and replaces it.

import { element, say } from "./elements.js";
import { redraw, textOf } from "./lines.js";

const [panel, wanted, replacement] = ["search", "find", "replacement"].map(element);
let job;
let matches = [];
let current = 0;

/** Call it whenever the job or its text has changed. */
export function search(shown = job) {
  job = shown;
  const pattern = new RegExp(wanted.value.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"), "giu");
  const found = (segment) => [...segment.text.matchAll(pattern)].map((match) => ({ segment, start: match.index, end: match.index + match[0].length }));
  matches = panel.hidden || !wanted.value ? [] : job.segments.flatMap(found);
  current = matches.length ? (current + matches.length) % matches.length : 0;
  say(element("matches"), matches.length ? `${current + 1} of ${matches.length}` : wanted.value && "No match");
  for (const id of ["next", "replace", "replace-all"]) element(id).disabled = !matches.length;
  const ranges = matches.map(rangeOf);
  CSS.highlights?.set("match", new Highlight(...ranges)).set("current", new Highlight(...ranges.slice(current, current + 1)));
}

function rangeOf({ segment, start, end }) {
  const [range, nodes] = [new Range(), document.createTreeWalker(textOf(segment), NodeFilter.SHOW_TEXT)];
  for (let node, passed = 0; (node = nodes.nextNode()) && passed < end; passed += node.length) {
    if (passed <= start) range.setStart(node, Math.min(start - passed, node.length));
    range.setEnd(node, Math.min(end - passed, node.length));
  }
  return range;
}

function goTo(index) {
  current = index;
  search();
  if (matches.length) textOf(matches[current].segment).scrollIntoView({ block: "nearest" });
}

function replace(chosen) {
  const segments = [...new Set(chosen.map(({ segment }) => segment))];
  job.history.note(segments);
  for (const { segment, start, end } of chosen.toReversed()) {
    segment.text = segment.text.slice(0, start) + replacement.value + segment.text.slice(end);
  }
  for (const segment of segments) segment.text = segment.text.replace(/\s+/g, " ").trim();
  redraw(job, segments);
}

export function setSearching(isOn) {
  panel.hidden = !(element("find-button").ariaPressed = isOn);
  if (isOn) wanted.focus();
  search();
}

element("lines").addEventListener("redraw", () => search());
element("find-button").onclick = () => setSearching(panel.hidden);
wanted.oninput = () => goTo(0);
element("next").onclick = () => goTo(current + 1);
element("replace-all").onclick = () => replace(matches);
element("replace").onclick = () => {
  const count = matches.length;
  replace([matches[current]]);
  // The replacement may itself hold what is looked for.
  goTo(current + matches.length - count + 1);
};
panel.onkeydown = ({ key, target, shiftKey, isComposing }) => {
  if (isComposing) return;
  if (key === "Enter" && target === wanted) goTo(current + (shiftKey ? -1 : 1));
  if (key !== "Escape") return;
  setSearching(false);
  element("find-button").focus();
};
