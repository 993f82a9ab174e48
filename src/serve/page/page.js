// Sends a file or the microphone to the server, shows the text, and saves the subtitles.
// Whatever comes from the server or the user is set as textContent, never as markup.

const element = (id) => document.getElementById(id);
const key = () => element("key").value.trim();
const authorization = () => (key() ? { Authorization: `Bearer ${key()}` } : {});

let result = { name: "", cues: [] };
// Ends the upload or recording under way.
let job = new AbortController();
let stopRecording = null;

function say(text, isError = false) {
  element("status").textContent = text;
  element("status").classList.toggle("error", isError);
}

function addLine(milliseconds, text) {
  const [line, time, words] = ["li", "time", "span"].map((tag) => document.createElement(tag));
  time.textContent = new Date(milliseconds).toISOString().slice(11, 19).replace(/^00:/, "");
  words.textContent = text.trim();
  line.append(time, words);
  return element("lines").appendChild(line);
}

// Each live turn numbers its cues from 1, so the numbers are dropped here and given anew on saving.
function addCues(srt) {
  result.cues.push(...srt.split("\n\n").filter((cue) => cue.trim()).map((cue) => cue.replace(/^\d+\n/, "")));
  element("save").disabled = result.cues.length === 0;
}

function save() {
  const link = document.createElement("a");
  const srt = result.cues.map((cue, index) => `${index + 1}\n${cue}\n\n`);
  link.href = URL.createObjectURL(new Blob(srt, { type: "application/x-subrip" }));
  link.download = `${result.name}.srt`;
  link.click();
  URL.revokeObjectURL(link.href);
}

async function call(path, options = {}) {
  if (!/^[!-~]*$/.test(key())) throw new Error("The API key is wrong.");
  const response = await fetch(path, { ...options, headers: authorization() }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.status === 401) {
    element("key-field").hidden = false;
    throw new Error(key() ? "The API key is wrong." : "This server needs an API key.");
  }
  if (!response.ok) {
    const body = await response.json().catch(() => null);
    throw new Error(body?.error?.message ?? `The server answered ${response.status}.`);
  }
  return response;
}

// Only once new text is on its way, so that a failed attempt costs no unsaved text.
function replaceResult(name) {
  result = { name, cues: [] };
  element("lines").replaceChildren();
  element("save").disabled = true;
}

async function begin(work) {
  job.abort();
  const current = (job = new AbortController());
  try {
    await work(current.signal);
  } catch (error) {
    if (!current.signal.aborted) say(error.message, true);
  } finally {
    current.abort();
  }
}

async function* serverEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (unfinished + read.value).split("\n");
    unfinished = lines.pop();
    yield* lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice("data:".length)));
  }
}

async function upload(file, signal) {
  say(`Transcribing ${file.name}…`);
  const body = new FormData();
  const fields = { file, language: element("language").value, stream: true, include: "srt" };
  Object.entries(fields).forEach(([name, value]) => body.append(name, value));
  const response = await call("v1/audio/transcriptions", { method: "POST", body, signal });
  replaceResult(file.name.replace(/(.)\.[^.]*$/, "$1"));
  for await (const event of serverEvents(response)) {
    if (event.type === "error") throw new Error(event.error.message);
    if (event.type === "transcript.text.delta") addLine(event.start_ms, event.delta);
    if (event.type === "transcript.text.done") {
      addCues(event.srt);
      if (event.warnings) return say(`${file.name}: ${event.warnings.join("; ")}.`, true);
      return say(event.text ? `Transcribed ${file.name}.` : `No speech was found in ${file.name}.`);
    }
  }
  throw new Error("The connection was lost.");
}

function showRecording(stop) {
  stopRecording = stop;
  element("record").textContent = stop ? "Stop" : "Use the microphone";
  element("record").setAttribute("aria-pressed", Boolean(stop));
}

async function openMicrophone(signal) {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the microphone only on localhost or over HTTPS.");
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true });
  const context = new AudioContext();
  const close = () => {
    stream.getTracks().forEach((track) => track.stop());
    if (context.state !== "closed") context.close();
  };
  if (signal.aborted) close();
  signal.addEventListener("abort", close);
  await context.audioWorklet.addModule("capture.js");
  const mono = { channelCount: 1, channelCountMode: "explicit", numberOfOutputs: 0 };
  const capture = new AudioWorkletNode(context, "capture", mono);
  context.createMediaStreamSource(stream).connect(capture);
  signal.throwIfAborted();
  return { port: capture.port, rate: context.sampleRate };
}

async function record(signal) {
  say("Opening the microphone…");
  // A WebSocket does not tell why it was refused, and this does.
  await call("v1/models", { signal });
  const microphone = await openMicrophone(signal);
  const escapedKey = encodeURIComponent(key()).replaceAll("(", "%28").replaceAll(")", "%29");
  const address = new URL("v1/realtime?intent=transcription", location.href.replace(/^http/, "ws"));
  const socket = new WebSocket(address, ["realtime", `openai-insecure-api-key.${escapedKey}`]);
  const send = (type, fields) => socket.send(JSON.stringify({ type, ...fields }));
  signal.addEventListener("abort", () => {
    socket.close();
    showRecording(null);
  });

  socket.onopen = () => {
    const format = { type: "audio/pcm", rate: microphone.rate };
    const transcription = { language: element("language").value };
    send("session.update", { session: { audio: { input: { format, transcription } }, include: ["srt"] } });
    microphone.port.onmessage = ({ data }) => socket.send(data);
    replaceResult("recording");
    say("Listening…");
    showRecording(() => {
      microphone.port.onmessage = null;
      // Events are answered in order, so `cleared` marks the end of the text.
      send("input_audio_buffer.commit");
      send("input_audio_buffer.clear");
    });
  };
  await new Promise((resolve, reject) => {
    let line = null;
    socket.onclose = ({ reason }) => reject(new Error(`The connection was closed${reason ? `: ${reason}` : ""}.`));
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      switch (event.type.split(".").pop()) {
        case "speech_started":
          line = addLine(event.audio_start_ms, "…");
          return line.classList.add("partial");
        case "delta":
          return (line.lastChild.textContent = event.transcript);
        case "completed":
          line?.remove();
          if (event.transcript) addLine(event.start_ms, event.transcript);
          return addCues(event.srt);
        case "cleared":
          return resolve();
        case "error":
          return reject(new Error(event.error.message));
      }
    };
  });
  say("Stopped.");
}

function forgetKeyError() {
  if (element("status").textContent.includes("API key")) say("");
}

function take(file) {
  if (file) begin((signal) => upload(file, signal));
}

element("choose").onclick = () => element("file").click();
element("file").onchange = ({ target }) => {
  take(target.files[0]);
  target.value = "";
};
element("record").onclick = () => (stopRecording ? stopRecording() : begin(record));
element("save").onclick = save;
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") take(event.dataTransfer.files[0]);
  });
}
const showFailure = (error) => say(error.message, true);
element("key").onchange = () => call("v1/models").then(forgetKeyError, showFailure);
call("v1/models").catch(showFailure);
