// Shows one job: its name and status, its player, its lines, and the buttons that act on it.

import { element, onSingleClick, say, showProgress } from "./elements.js";
import { clearLines, drawLines } from "./lines.js";
import { seekable } from "./mp3.js";
import { follow, isInView } from "./player.js";
import { formatsOf, save } from "./save.js";
import { search, setSearching } from "./search.js";

const [player, format, partial] = ["player", "format", "partial"].map(element);
let job;
let media;
let isCorrecting = false;
/** The user's own choice, which outlasts a job that lacks it. */
let chosenFormat = "txt";
let canLabel = false;

export const shownJob = () => job;

export function offerSpeakers(isOffered) {
  canLabel = isOffered;
  draw();
}

/** Whether the user is busy with the job on show, so that a new one should not take its place. */
export const isAttending = () => job !== undefined && (job.isActive || isCorrecting || !player.paused);

export function show(next) {
  job?.removeEventListener("change", draw);
  job = next;
  job?.addEventListener("change", draw);
  [element("welcome").hidden, element("viewer").hidden] = [Boolean(job), !job];
  say(element("save-error"), "");
  setSearching(false);
  setCorrecting(false);
}

function setCorrecting(isOn) {
  element("correct").ariaPressed = isCorrecting = isOn;
  clearLines();
  draw();
}

/** The lines change their heights, and the reader should not lose the place. */
function toggleCorrecting() {
  const [lines, edge] = [element("lines").children, element("bar").getBoundingClientRect().bottom];
  const index = [...lines].findIndex((line) => line.getBoundingClientRect().top >= edge);
  const top = () => lines[index]?.getBoundingClientRect().top ?? 0;
  const before = top();
  setCorrecting(!isCorrecting);
  scrollBy(0, top() - before);
}

function draw() {
  if (media !== job?.media) load(job?.media);
  if (!job) return;
  const isLive = ["recording", "finishing"].includes(job.state);
  // A reader who has scrolled back is left there. A scroll event would say so a frame late.
  const isFollowing = isLive && !isCorrecting && isInView(partial);
  say(element("name"), job.name);
  say(element("status"), job.status, job.state === "failed");
  showProgress(element("progress"), job);
  element("stop").hidden = !job.isActive;
  element("stop").disabled = job.state === "finishing";
  element("retry").hidden = !job.media || !["stopped", "failed"].includes(job.state);
  element("correct").hidden = element("find-button").hidden = !job.hasText;
  element("label").hidden = !(canLabel && job.media && job.hasText && !job.isActive && job.names.size === 0);
  element("unplayable").hidden = !(media && player.error && job.hasText);
  player.hidden = !media || Boolean(player.error);
  drawFormats();
  drawLines(job, isCorrecting);
  search(job);
  say(partial, job.partial);
  if (isFollowing) partial.scrollIntoView({ block: "nearest" });
}

function drawFormats() {
  const formats = formatsOf(job);
  format.hidden = element("save").hidden = formats.length === 0;
  if (!formats.length || formats.map(([value]) => value).join() === [...format].map(({ value }) => value).join()) return;
  format.replaceChildren(...formats.map(([value, label]) => new Option(label, value, false, value === chosenFormat)));
}

async function load(next) {
  URL.revokeObjectURL(player.src);
  media = next;
  player.removeAttribute("src");
  player.load();
  const playable = next && (await seekable(next).catch(() => next));
  if (playable && media === next) player.src = URL.createObjectURL(playable);
}

follow(player, element("lines"));
player.onerror = draw;
format.onchange = () => (chosenFormat = format.value);
onSingleClick(element("stop"), () => job.stop());
element("correct").onclick = toggleCorrecting;
onSingleClick(element("save"), () => {
  say(element("save-error"), "");
  const cues = [...new FormData(element("cues"))];
  save(job, format.value, cues).catch((error) => say(element("save-error"), error.message, true));
});
