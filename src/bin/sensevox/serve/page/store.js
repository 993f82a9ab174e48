// Keeps jobs in the browser's own database, so that a reload or a crash costs no text and no recording.

import { Job } from "./job.js";
import { Recording } from "./recording.js";

const DELAY_MS = 250;
/** How long the page that was here before a reload may take to let go of its jobs, on a busy machine. */
const HANDOVER_MS = 3000;
/** How long a job stays once all of it has been downloaded. */
const DOWNLOADED_MS = 7 * 24 * 3600 * 1000;
const FIELDS = ["id", "name", "state", "status", "segments", "facts", "names", "revision", "downloadedRevision"];

const finished = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(request.error);
  });
const audioOf = (id) => IDBKeyRange.bound([id, 0], [id, Infinity]);

let database;
/** For each job: what has been written of it, and how to let go of it. */
const kept = new Map();
let onfailure;

/** Gives the jobs that no other tab has open. `report` is called whenever one cannot be kept. */
export async function restore(report) {
  onfailure = report;
  const request = indexedDB.open("sensevox", 1);
  request.onupgradeneeded = () => ["jobs", "audio"].forEach((name) => request.result.createObjectStore(name));
  database = await finished(request);
  const read = (name, range) => finished(database.transaction(name).objectStore(name).getAll(range));
  const ids = await finished(database.transaction("jobs").objectStore("jobs").getAllKeys());
  const claims = ids.filter((id) => !kept.has(id)).map(async (id) => [id, await claim(id)]);
  const releases = new Map(await Promise.all(claims));
  const jobs = [];
  // Only now, since a job's last owner may have written to it meanwhile.
  for (const { recording: facts, expiry, ...fields } of await read("jobs")) {
    const release = releases.get(fields.id);
    if (!release) continue;
    const chunks = await read("audio", audioOf(fields.id));
    const recording = facts && Object.assign(new Recording(), facts, { chunks });
    const job = Object.assign(new Job(fields.name, recording?.wav(fields.name) ?? chunks[0] ?? null, recording), fields);
    if (job.isActive) job.update({ state: "stopped", status: "The page was closed before the end." });
    if (recording) job.facts.duration = recording.seconds;
    kept.set(job.id, { release, chunks: chunks.length, version: versionOf(job) });
    if (expiry < Date.now()) forget(job);
    else jobs.push(job);
  }
  return jobs;
}

/** Gives a way to release it, unless another tab has it. Pages on plain HTTP have no locks. */
function claim(id) {
  if (!navigator.locks) return () => {};
  return new Promise((resolve) => {
    const hold = () => new Promise((release) => resolve(release));
    navigator.locks.request(id, { signal: AbortSignal.timeout(HANDOVER_MS) }, hold).catch(() => resolve(null));
  });
}

export function keep(job) {
  if (!kept.has(job.id)) {
    const own = { chunks: 0 };
    kept.set(job.id, own);
    Promise.resolve(claim(job.id)).then((release) => (own.release = release));
  }
  let timer;
  const flush = () => {
    timer = clearTimeout(timer);
    write(job).catch(() => onfailure());
  };
  for (const type of ["change", "audio"]) job.addEventListener(type, () => (timer ??= setTimeout(flush, DELAY_MS)));
  for (const type of ["beforeunload", "pagehide"]) addEventListener(type, () => timer && flush());
}

const versionOf = (job) => [job.revision, job.downloadedRevision, job.state, job.recording?.isDownloaded].join();

async function write(job) {
  const own = kept.get(job.id);
  if (!own || !(job.hasText || job.hasAudio)) return;
  const [first, chunks] = [own.chunks, job.recording?.chunks ?? [job.media].filter(Boolean)];
  const fields = Object.fromEntries(FIELDS.map((name) => [name, job[name]]));
  const recording = job.recording && { rate: job.recording.rate, isDownloaded: job.recording.isDownloaded };
  const expiry = job.isUnsaved || job.isAudioUnsaved ? Infinity : Date.now() + DOWNLOADED_MS;
  // Apart, so that audio for which there is no space does not cost the text.
  const writes = [];
  if (own.version !== versionOf(job)) writes.push(change("jobs", (store) => store.put({ ...fields, recording, expiry }, job.id)));
  const audio = change("audio", (store) => chunks.slice(first).forEach((chunk, index) => store.put(chunk, [job.id, first + index])));
  Object.assign(own, { version: versionOf(job), chunks: chunks.length });
  // A file is still on its disk.
  await Promise.all([...writes, audio.catch((error) => job.recording && Promise.reject(error))]);
}

function change(name, action) {
  const transaction = database.transaction(name, "readwrite");
  action(transaction.objectStore(name));
  transaction.commit();
  return finished(transaction);
}

export function forget(job) {
  kept.get(job.id)?.release?.();
  kept.delete(job.id);
  if (!database) return;
  change("jobs", (store) => store.delete(job.id));
  change("audio", (store) => store.delete(audioOf(job.id)));
}
