// Saves a job's transcript. The server writes the formats, as it does for the command line.

import { create } from "./elements.js";
import { call, form } from "./server.js";

const PATIENCE_MS = 15_000;

const FORMATS = {
  txt: "Text (.txt)",
  docx: "Word document (.docx)",
  md: "Markdown (.md)",
  html: "Web page (.html)",
  srt: "Subtitles (.srt)",
  vtt: "Subtitles (.vtt)",
  ass: "Subtitles (.ass)",
  lrc: "Lyrics (.lrc)",
  csv: "Spreadsheet (.csv)",
  tsv: "Table (.tsv)",
  json: "JSON (.json)",
  jsonl: "JSON line (.jsonl)",
  segments: "JSON for each segment",
  rttm: "Speaker turns (.rttm)",
  wav: "The recording (.wav)",
};

/** What can be saved without the server, so that its loss costs no text. */
const UNAIDED = {
  txt: (job) => job.segments.map((segment) => plainLine(job, segment)).join(""),
  json: (job) => job.json(),
};

function plainLine(job, { speaker, text }) {
  return text && `${speaker ? `[${job.nameOf(speaker)}] ` : ""}${text}\n`;
}

/** Pairs of an extension and a label. */
export function formatsOf(job) {
  const fits = { rttm: job.names.size > 0, wav: job.hasAudio && job.media !== null };
  return Object.entries(FORMATS).filter(([format]) => fits[format] ?? job.hasText);
}

/** `cues` are pairs of a cue limit and its value. */
export async function convert(json, format, cues = []) {
  const body = form([["response_format", format], ...cues, ["file", new Blob([json])]]);
  return call("v1/convert", { method: "POST", body, signal: AbortSignal.timeout(PATIENCE_MS) });
}

export async function save(job, format, cues) {
  if (format === "wav") {
    download(job, format, job.media);
    job.recording.isDownloaded = true;
    return job.update();
  }
  const { revision } = job;
  const content = await convert(job.json(), format, format in UNAIDED ? [] : cues).catch((error) => {
    if (format in UNAIDED) return new Blob([UNAIDED[format](job)]);
    throw new Error(`${error.message} Text and JSON can still be saved.`);
  });
  download(job, format, content);
  // Speaker turns hold no text.
  if (format !== "rttm") job.update({ downloadedRevision: revision });
}

function download(job, extension, content) {
  const stem = job.name.split("/").pop().replace(/(.)\.[^.]*$/, "$1");
  // With another type, a browser may change the extension.
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  create("a", { href, download: `${stem}.${extension}` }).click();
  setTimeout(URL.revokeObjectURL, PATIENCE_MS, href);
}
