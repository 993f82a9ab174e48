// Sends a job's file, and takes its text as it comes.

import { clock } from "./elements.js";
import { ServerError, Watchdog, describe, form, headers, pause } from "./server.js";
import { labelled } from "./speakers.js";
import { explain } from "./wording.js";

const INCLUDED = ["segments", "progress", "drafts"];
const FIELDS = [["stream", true], ["response_format", "jsonl"], ...INCLUDED.map((name) => ["include", name])];
/** What the form takes besides the file, at most. */
const FORM_BYTES = 16 << 10;
const MIN_SECONDS_TO_JUDGE = 2;

export async function transcribe(job, settings) {
  const parts = await partsOf(job);
  const warnings = parts.length > 1 && settings.diarize ? ["this recording is too long to tell its speakers apart"] : [];
  for (const part of parts) {
    // While speakers are told apart, the text comes first without them, so that a stop loses none.
    let [hasDrafts, finals] = [false, []];
    const take = (segments, isDraft) => {
      hasDrafts ||= isDraft;
      for (const each of segments.flatMap((segment) => [segment, ...segment.words])) {
        [each.start, each.end] = [each.start + part.start, each.end + part.start];
      }
      if (hasDrafts && !isDraft) finals.push(...segments);
      else job.add(segments);
    };
    job.facts = await send(job, part, parts.length > 1 ? { ...settings, diarize: false } : settings, take);
    if (hasDrafts) job.replace(job.history.isEmpty ? finals : labelled(job.segments, job.facts.turns));
    warnings.push(...(job.facts.warnings ?? []));
  }
  if (parts.length > 1) {
    Object.assign(job.facts, { duration: job.recording.seconds, warning_details: [], warnings: warnings.length ? warnings : undefined });
  }
}

/** Leaves the text as it is. */
export async function findSpeakers(job) {
  const parts = await partsOf(job);
  if (parts.length > 1) throw new Error("This recording is too long for the server to tell its speakers apart.");
  job.facts.turns = (await send(job, parts[0], { diarize: true }, () => {})).turns;
  job.replace(labelled(job.segments, job.facts.turns));
}

async function partsOf(job) {
  const { id, max_upload_mb: limit } = await patiently(job, () => describe(job.signal), () => true);
  job.facts.model ??= id;
  const maxBytes = limit * 2 ** 20 - FORM_BYTES;
  if (job.media.size <= maxBytes) return [{ file: job.media, start: 0 }];
  if (job.recording) return job.recording.parts(job.name, maxBytes);
  throw new Error(`The file is larger than this server's limit of ${limit} MiB. Compress it, or cut it into shorter files.`);
}

/** Waits for a server that is busy, away or in need of a key, so that one outage does not fail the whole queue. */
async function patiently(job, attempt, mayPass) {
  for (;;) {
    job.signal.throwIfAborted();
    try {
      return await attempt();
    } catch (error) {
      if (job.signal.aborted || !mayPass(error)) throw error;
      job.update({ state: "waiting", status: `Waiting. ${error.message}` });
      await pause(error, job.signal);
    }
  }
}

/** Gives the keys of the result that are not its text. */
async function send(job, part, settings, take) {
  // Of a file that it cannot read, Chromium reports a lost connection, and Firefox nothing.
  const checkFile = () =>
    part.file.slice(0, 1).arrayBuffer().catch(() => {
      throw new Error("The file cannot be read. It may have been moved or changed, so choose it again.");
    });
  const attempt = async () => {
    await checkFile();
    job.signal.throwIfAborted();
    return post(job, part, settings, take);
  };
  try {
    return await patiently(job, attempt, ({ status }) => [401, 429].includes(status));
  } catch (error) {
    await checkFile();
    throw error;
  }
}

/** `fetch` cannot tell how much of a file has been sent. */
function post(job, part, settings, take) {
  const request = new XMLHttpRequest();
  let [read, sentAt, facts, watchdog] = [0, Infinity];

  function takeEvent(event) {
    switch (event.type) {
      case "transcript.progress":
        return job.update(progress(event, part.start, job.recording?.seconds, (performance.now() - sentAt) / 1000));
      case "transcript.draft":
      case "transcript.text.delta":
        return take(event.segments, event.type === "transcript.draft");
      case "transcript.text.done": {
        // The segments that came before may have been corrected since.
        const { segments, text, ...rest } = JSON.parse(event.output);
        facts = rest;
        return;
      }
      case "error":
        throw new Error(explain(event.error));
    }
  }

  return new Promise((resolve, reject) => {
    const giveUp = (error) => {
      reject(error);
      request.abort();
    };
    watchdog = new Watchdog(() => giveUp(new Error("The server stopped answering.")));
    request.upload.onprogress = ({ loaded, total }) => {
      watchdog.feed();
      job.update({ status: `Sending: ${Math.floor((100 * loaded) / total)}%`, progress: loaded / total });
    };
    request.upload.onload = () => {
      sentAt = performance.now();
      job.update({ status: "Transcribing…", progress: null });
    };
    request.onprogress = request.onload = () => {
      watchdog.feed();
      watchdog.isDue = true;
      const [text, start] = [request.status === 200 ? request.responseText : "", read];
      read = text.lastIndexOf("\n") + 1;
      const lines = text.slice(start, read).split("\n").filter((line) => line.startsWith("data:"));
      try {
        lines.forEach((line) => takeEvent(JSON.parse(line.slice("data:".length))));
      } catch (error) {
        giveUp(error);
      }
    };
    request.onloadend = async () => {
      if (facts) return resolve(facts);
      if ([0, 200].includes(request.status)) return reject(new Error("The connection to the server was lost."));
      reject(new ServerError(request.status, await new Response(request.responseText).json().catch(() => null)));
    };
    job.signal.addEventListener("abort", () => request.abort());
    job.update({ state: "running", status: "Sending…", progress: null });
    request.open("POST", "v1/audio/transcriptions");
    for (const [name, value] of Object.entries(headers())) request.setRequestHeader(name, value);
    request.send(form([...FIELDS, ...Object.entries(settings), ["file", part.file]]));
  }).finally(() => watchdog.stop());
}

/** In seconds: the part's `start`, the `length` of all parts if that is known, and what has `elapsed` since it was sent. */
function progress({ worked_ms, total_ms }, start, length, elapsed) {
  const [worked, total] = [start + worked_ms / 1000, length ?? total_ms / 1000];
  if (worked > total) return { status: `Transcribing: ${clock(worked)}`, progress: null };
  const left = elapsed < MIN_SECONDS_TO_JUDGE ? "" : `, about ${clock((elapsed * (total - worked)) / (worked - start))} left`;
  return { status: `Transcribing: ${clock(worked)} of ${clock(total)}${left}`, progress: worked / total };
}
