// The list of jobs. Files are sent one after another, and a recording runs beside them.

import { create, element, onSingleClick, say, showProgress } from "./elements.js";
import { Job } from "./job.js";
import { upload } from "./upload.js";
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
    action.ariaLabel = `${action.textContent} ${job.name}`;
  };
  opener.onclick = () => open(job);
  onSingleClick(action, () => (job.isActive ? job.stop() : remove(job)));
  job.addEventListener("change", draw);
  draw();
  rows.set(job, element("queue").appendChild(create("li", {}, opener, action)));
}

function summary(job) {
  return `${job.facts.warnings ? "Done, with a warning" : "Done"}, ${job.isUnsaved ? "not saved" : "saved"}`;
}

/** Gives the new jobs. Work that the user is following stays on show. */
export function addFiles(files, settings) {
  const jobs = files.map(({ name, file }) => new Job(name, file));
  for (const job of jobs) {
    add(job);
    lastUpload = lastUpload.then(() => job.run(() => upload(job, settings)));
  }
  if (jobs.length && !isAttending()) select(jobs[0]);
  return jobs;
}

/** The earlier attempt stays if it has text, which may have been corrected. */
export function retry(job, settings) {
  const [again] = addFiles([{ name: job.name, file: job.media }], settings);
  again.isRecording = job.isRecording;
  select(again);
  if (!job.hasText) remove(job);
}

function remove(job) {
  if (job.isUnsaved && !confirm(`The text of ${job.name} has not been saved. Remove it anyway?`)) return;
  const [row, jobs] = [rows.get(job), [...rows.keys()]];
  const neighbour = jobs[jobs.indexOf(job) + 1] ?? jobs[jobs.indexOf(job) - 1];
  if (row.contains(document.activeElement)) (rows.get(neighbour)?.firstChild ?? element("choose")).focus();
  row.remove();
  rows.delete(job);
  if (row.firstChild.ariaCurrent === "true") select(neighbour);
}

export const hasWorkToLose = () => [...rows.keys()].some((job) => job.isActive || job.isUnsaved);
