// The page's entry: the key, the settings, and the ways to add a `job` to the `queue`.
//
// `upload` fills a job from a file, and `live` from the `microphone`. `viewer` shows it with its `lines`, the
// `search` and the `player`. `store` keeps it in the browser, and `save` writes it out. They reach the server through `server`.

import { droppedFiles } from "./dropped.js";
import { element, onSingleClick, say } from "./elements.js";
import { Job } from "./job.js";
import { record } from "./live.js";
import * as queue from "./queue.js";
import { Recording } from "./recording.js";
import { beat, connection, useKey } from "./server.js";
import { restore } from "./store.js";
import { offerSpeakers, shownJob } from "./viewer.js";

/** A second tap on Stop within this time does not start a recording. */
const SETTLING_MS = 700;
const [language, diarize, recordButton] = ["language", "diarize", "record"].map(element);
let offered;
let recording;
let stoppedAt = -Infinity;

function offer({ id, languages, speakers, diarize: isUsual }) {
  const hasKey = element("key").value !== "";
  say(element("connection"), `${hasKey ? "The key was accepted" : "Ready"}. The model is ${id}.`);
  if (element("key-form").contains(document.activeElement)) element("choose").focus();
  element("key-form").hidden = true;
  // The server is asked before each file, and the user's choices must outlast that.
  const abilities = JSON.stringify([languages, speakers]);
  if (abilities === offered) return;
  offered = abilities;
  const options = languages.map(({ code, name }) => new Option((name ?? code).replace(/\b./g, (first) => first.toUpperCase()), code));
  language.replaceChildren(new Option("Automatic", ""), ...options.sort((one, other) => one.text.localeCompare(other.text)));
  element("language-field").hidden = languages.length < 2;
  element("diarize-field").hidden = !speakers;
  diarize.checked = isUsual;
  offerSpeakers(speakers);
}

function showRefusal(error) {
  say(element("connection"), error.message, true);
  if (error.status === 401) element("key-form").hidden = false;
}

/** A file keeps the settings that it was added with. */
const settings = () => (offered ? { language: language.value, diarize: diarize.checked } : {});

function addFiles({ files, skipped }) {
  const others = skipped === 1 ? "1 file that is not audio or video was" : `${skipped} files that are not audio or video were`;
  say(element("notice"), skipped ? `${others} left out.` : files.length ? "" : "There were no files in that.");
  queue.addFiles(files, settings());
}

const isListening = () => ["running", "recording"].includes(recording?.state);

function toggleRecording() {
  if (isListening()) {
    stoppedAt = performance.now();
    return recording.stop();
  }
  if (performance.now() - stoppedAt < SETTLING_MS) return;
  // Swedish dates sort, and a file's name may have no colon.
  recording = new Job(`Recording ${new Date().toLocaleString("sv").replaceAll(":", ".")}.wav`, null, new Recording());
  recording.addEventListener("change", () => {
    say(recordButton, isListening() ? "Stop recording" : "Record");
    recordButton.classList.toggle("danger", isListening());
  });
  queue.add(recording);
  queue.open(recording);
  recording.run((job) => record(job, language));
}

// A refusal is shown by the listener below.
const connect = () => useKey(element("key").value).catch(() => {});
connection.addEventListener("ready", ({ detail }) => offer(detail));
connection.addEventListener("refused", ({ detail }) => showRefusal(detail));
element("key-form").onchange = element("key-form").onsubmit = (event) => {
  event.preventDefault();
  connect();
};
element("choose").onclick = () => element("file").click();
element("file").onchange = ({ target }) => {
  addFiles({ files: [...target.files].map((file) => ({ file, name: file.name })) });
  target.value = "";
};
onSingleClick(recordButton, toggleRecording);
onSingleClick(element("retry"), () => queue.retry(shownJob(), settings()));
onSingleClick(element("label"), () => queue.labelSpeakers(shownJob()));
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    // Text may still be dragged within a line.
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    const unreadable = () => say(element("notice"), "That folder cannot be read.", true);
    if (type === "drop") droppedFiles(event.dataTransfer).then(addFiles, unreadable);
  });
}
addEventListener("beforeunload", (event) => queue.hasWorkToLose() && event.preventDefault());
beat();

const cannotKeep = () => say(element("notice"), "This browser cannot keep your work, so save it before you leave the page.", true);
const earlier = await restore(cannotKeep).catch(cannotKeep);
earlier?.forEach(queue.add);
if (earlier?.length && !shownJob()) queue.select(earlier.at(-1));
