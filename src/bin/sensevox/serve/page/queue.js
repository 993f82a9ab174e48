// The list of jobs. Files are sent one after another, and a recording runs beside them.

import { create, element, onSingleClick, say, showProgress } from "./elements.js";
import { Job } from "./job.js";
import { forget, keep } from "./store.js";
import { findSpeakers, transcribe } from "./upload.js";
import { isAttending, show } from "./viewer.js";

/** Each job with its row. */
const rows = new Map();
let lastUpload = Promise.resolve();

export function select(job) {
  for (const [other, row] of rows) row.firstChild.ariaCurrent = other === job;
  show(job);
}

/** Brings the job into view too, which on a phone lies below the list. */
export function open(job) {
  select(job);
  element("viewer").scrollIntoView();
}

export function add(job) {
  const [status, progress] = [create("small"), create("progress", { ariaHidden: true })];
  const opener = create("button", { className: "open", title: job.name }, create("span", {}, job.name), status, progress);
  const action = create("button", { className: "action" });
  const draw = () => {
    say(status, job.state === "done" && job.hasText ? summary(job) : job.status, job.state === "failed");
    showProgress(progress, job);
    say(action, job.isActive ? "Stop" : "Remove");
    action.disabled = job.state === "finishing";
    action.ariaLabel = `${action.textContent} ${job.name}`;
  };
  opener.onclick = () => open(job);
  onSingleClick(action, () => (job.isActive ? job.stop() : remove(job)));
  job.addEventListener("change", draw);
  draw();
  keep(job);
  rows.set(job, element("queue").appendChild(create("li", {}, opener, action)));
}

/** A page cannot learn whether the browser kept a download, so nothing is called saved. */
function summary(job) {
  const fate = job.isUnsaved ? "not saved" : job.isAudioUnsaved ? "audio not saved" : "sent to your downloads";
  return `${job.facts.warnings ? "Done, with a warning" : "Done"}, ${fate}`;
}

function enqueue(job, work) {
  lastUpload = lastUpload.then(() => job.run(work));
}

/** Gives the new jobs. Work that the user is following stays on show. */
export function addFiles(files, settings) {
  const jobs = files.map(({ name, file, recording }) => new Job(name, file, recording));
  for (const job of jobs) {
    add(job);
    enqueue(job, () => transcribe(job, settings));
  }
  if (jobs.length && !isAttending()) select(jobs[0]);
  return jobs;
}

/** The earlier attempt stays if it has text, which may have been corrected. */
export function retry(job, settings) {
  const [again] = addFiles([{ name: job.name, file: job.media, recording: job.recording }], settings);
  again.update();
  select(again);
  if (!job.hasText) remove(job);
}

export function labelSpeakers(job) {
  job.reopen();
  enqueue(job, findSpeakers);
}

/** What removing it would lose, if anything. */
function question(job) {
  const hasOnlyAudio = job.hasAudio && ![...rows.keys()].some((other) => other !== job && other.recording === job.recording);
  const unsaved = [job.isUnsaved && "text", hasOnlyAudio && job.isAudioUnsaved && "audio"].filter(Boolean);
  if (unsaved.length) return `The ${unsaved.join(" and ")} of ${job.name} ${unsaved[1] ? "have" : "has"} not been saved. Remove it anyway?`;
  return (job.hasText || hasOnlyAudio) && `Remove ${job.name}? First see that its download has arrived.`;
}

function remove(job) {
  if (question(job) && !confirm(question(job))) return;
  forget(job);
  const [row, jobs] = [rows.get(job), [...rows.keys()]];
  const neighbour = jobs[jobs.indexOf(job) + 1] ?? jobs[jobs.indexOf(job) - 1];
  if (row.contains(document.activeElement)) (rows.get(neighbour)?.firstChild ?? element("choose")).focus();
  row.remove();
  rows.delete(job);
  if (row.firstChild.ariaCurrent === "true") select(neighbour);
}

export const hasWorkToLose = () => [...rows.keys()].some((job) => job.isActive || job.isUnsaved || job.isAudioUnsaved);
