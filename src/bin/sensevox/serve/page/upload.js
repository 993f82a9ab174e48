// Sends a job's file, and takes its text as it comes.

import { clock } from "./elements.js";
import { ServerError, describe, form, headers, pause, sentence } from "./server.js";

const FIELDS = [["stream", true], ["response_format", "jsonl"], ["include", "segments"], ["include", "progress"]];

/** Waits for a server that is busy, away or in need of a key, so that one outage does not fail the whole queue. */
export async function upload(job, settings) {
  for (let isSent = false; ; isSent = false) {
    job.signal.throwIfAborted();
    try {
      const { id, max_upload_mb: most } = await describe(job.signal);
      job.facts.model = id;
      isSent = true;
      if (job.media.size > most * 2 ** 20) throw new Error(`The file is larger than this server's limit of ${most} MiB.`);
      return await send(job, settings);
    } catch (error) {
      if (job.signal.aborted || (isSent && error.status !== 429)) throw error;
      job.update({ state: "waiting", status: `Waiting. ${error.message}` });
      await pause(error, job.signal);
    }
  }
}

function take(job, event) {
  switch (event.type) {
    case "transcript.progress": {
      const [done, total] = [event.done_ms / 1000, event.total_ms / 1000];
      const isKnown = done <= total;
      const status = `Transcribing: ${clock(done)}${isKnown ? ` of ${clock(total)}` : ""}`;
      return job.update({ status, progress: isKnown ? done / total : null });
    }
    case "transcript.text.delta":
      return job.add(event.segments);
    case "transcript.text.done": {
      // The segments that came before may have been corrected since.
      const { segments, text, ...facts } = JSON.parse(event.output);
      return job.update({ facts });
    }
    case "error":
      throw new Error(sentence(event.error.message));
  }
}

/** `fetch` cannot tell how much of a file has been sent. */
function send(job, settings) {
  const request = new XMLHttpRequest();
  let [read, isComplete] = [0, false];

  function takeEvents() {
    const [text, start] = [request.responseText, read];
    read = text.lastIndexOf("\n") + 1;
    for (const line of text.slice(start, read).split("\n").filter((line) => line.startsWith("data:"))) {
      const event = JSON.parse(line.slice("data:".length));
      take(job, event);
      isComplete ||= event.type === "transcript.text.done";
    }
  }

  return new Promise((resolve, reject) => {
    request.upload.onprogress = ({ loaded, total }) =>
      job.update({ status: `Sending: ${Math.floor((100 * loaded) / total)}%`, progress: loaded / total });
    request.upload.onload = () => job.update({ status: "Transcribing…", progress: null });
    request.onprogress = request.onload = () => {
      try {
        if (request.status === 200) takeEvents();
      } catch (error) {
        reject(error);
        request.abort();
      }
    };
    request.onloadend = async () => {
      if (isComplete) return resolve();
      if ([0, 200].includes(request.status)) return reject(new Error("The connection to the server was lost."));
      reject(new ServerError(request.status, await new Response(request.responseText).json().catch(() => null)));
    };
    job.signal.addEventListener("abort", () => request.abort());
    job.update({ state: "running", status: "Sending…", progress: null });
    request.open("POST", "v1/audio/transcriptions");
    for (const [name, value] of Object.entries(headers())) request.setRequestHeader(name, value);
    request.send(form([...FIELDS, ...Object.entries(settings), ["file", job.media]]));
  });
}
