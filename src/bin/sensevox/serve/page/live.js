// Sends the microphone to the server, and takes a job's text as it is spoken.

import { Microphone } from "./microphone.js";
import { describe, openSocket, sentence } from "./server.js";

/** How long the server may be silent about the last words. */
const PATIENCE_MS = 10_000;

/** `language` is a control, whose changes are followed. */
export async function record(job, language) {
  const microphone = new Microphone();
  job.update({ state: "running", status: "Opening the microphone…" });
  // A WebSocket does not tell why it was refused, and this does.
  job.facts.model = (await describe(job.signal)).id;
  const opening = microphone.open();
  try {
    // The browser's question about the microphone cannot be withdrawn, and may never be answered.
    await new Promise((resolve, reject) => {
      opening.then(resolve, reject);
      job.signal.addEventListener("abort", reject);
    });
    await converse(job, microphone, language);
  } finally {
    opening.catch(() => {}).then(() => microphone.close());
    job.facts.duration = microphone.seconds;
    if (microphone.chunks.length) job.update({ media: microphone.wav(job.name) });
  }
}

async function converse(job, microphone, language) {
  const socket = openSocket();
  // What is said while the socket opens waits here, so that the times fit the recording.
  const waiting = [];
  const send = (message) => (socket.readyState === WebSocket.CONNECTING ? waiting.push(message) : socket.send(message));
  const tell = (type, fields) => send(JSON.stringify({ type, ...fields }));
  const configure = () => {
    const input = { format: { type: "audio/pcm", rate: microphone.rate }, transcription: { language: language.value } };
    tell("session.update", { session: { audio: { input }, include: ["segments"] } });
  };
  let speechStart = 0;
  let timer;

  const ended = new Promise((resolve, reject) => {
    const fail = (message) => reject(new Error(message));
    const bePatient = () => {
      clearTimeout(timer);
      timer = setTimeout(fail, PATIENCE_MS, "The server stopped answering, so the last words may be missing.");
    };
    const finish = () => {
      microphone.close();
      // Events are answered in order, so `cleared` marks the end of the text.
      tell("input_audio_buffer.commit");
      tell("input_audio_buffer.clear");
      job.update({ state: "finishing", status: "Waiting for the last words…" });
      bePatient();
    };
    job.addEventListener("finish", finish);
    job.signal.addEventListener("abort", reject);
    microphone.onended = finish;
    socket.onopen = () => waiting.splice(0).forEach(send);
    socket.onclose = ({ reason }) => fail(reason ? sentence(reason) : "The connection to the server was lost.");
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      if (job.state === "finishing") bePatient();
      switch (event.type.split(".").pop()) {
        case "speech_started":
          speechStart = event.audio_start_ms / 1000;
          return;
        case "delta":
          return job.update({ partial: event.transcript });
        case "completed":
          job.add(event.segments);
          if (event.warnings) job.facts.warnings = [...(job.facts.warnings ?? []), ...event.warnings];
          return job.update({ partial: "" });
        case "cleared":
          return resolve();
        case "error":
          return fail(sentence(event.error.message));
      }
    };
  });
  configure();
  language.addEventListener("change", configure);
  microphone.onchunk = send;
  job.update({ state: "recording", status: "Listening…" });
  try {
    await ended;
  } finally {
    clearTimeout(timer);
    language.removeEventListener("change", configure);
    socket.close();
    // Words that never became final are better than none.
    if (job.partial) job.add([{ start: speechStart, end: microphone.seconds, text: job.partial, words: [] }]);
    job.update({ partial: "" });
  }
}
