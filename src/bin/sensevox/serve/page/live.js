// Records the microphone, and takes a job's text from the server as it is spoken.

import { Microphone } from "./microphone.js";
import { Watchdog, describe, openSocket } from "./server.js";
import { explain, plain } from "./wording.js";

/** `language` is a control, whose changes are followed. A server that fails costs the text from there on, never the audio. */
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
    await listen(job, microphone, language);
  } finally {
    opening.catch(() => {}).then(() => microphone.close());
    job.facts.duration = job.recording.seconds;
    if (job.recording.chunks.length) job.update({ media: job.recording.wav(job.name) });
  }
}

async function listen(job, microphone, language) {
  job.recording.rate = microphone.rate;
  const session = converse(job, language);
  session.ended.catch(({ message }) => {
    if (job.state === "recording") job.update({ status: `${message} The recording goes on, and can be sent again afterwards.` });
  });
  microphone.onchunk = (samples) => {
    job.recording.chunks.push(new Blob([samples]));
    job.dispatchEvent(new Event("audio"));
    session.send(samples);
  };
  job.update({ state: "recording", status: "Listening…" });
  const isUnplugged = await new Promise((resolve) => {
    job.addEventListener("finish", () => resolve(false));
    microphone.onended = () => resolve(true);
  });
  microphone.close();
  job.update({ state: "finishing", status: "Waiting for the last words…" });
  session.finish();
  await session.ended;
  if (isUnplugged) throw new Error("The microphone was disconnected, so the recording ends here.");
}

function converse(job, language) {
  const socket = openSocket();
  // What is said while the socket opens waits here, so that the times fit the recording.
  const waiting = [];
  const send = (message) => {
    if (socket.readyState === WebSocket.CONNECTING) waiting.push(message);
    if (socket.readyState === WebSocket.OPEN) socket.send(message);
  };
  const tell = (type, fields) => send(JSON.stringify({ type, ...fields }));
  const configure = () => {
    const input = { format: { type: "audio/pcm", rate: job.recording.rate }, transcription: { language: language.value } };
    tell("session.update", { session: { audio: { input }, include: ["segments"] } });
  };
  const open = { start: 0, end: 0 };
  let watchdog;

  const ended = new Promise((resolve, reject) => {
    const fail = (message) => reject(new Error(message));
    watchdog = new Watchdog(() => fail("The server stopped answering."));
    socket.onopen = () => waiting.splice(0).forEach(send);
    socket.onclose = ({ reason }) => fail(reason ? plain(reason) : "The connection to the server was lost.");
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      watchdog.feed();
      switch (event.type.split(".").pop()) {
        case "speech_started":
          open.start = event.audio_start_ms / 1000;
          return;
        case "delta":
          open.end = job.recording.seconds;
          return job.update({ partial: event.transcript });
        case "completed":
          job.add(event.segments);
          if (event.warnings) job.facts.warnings = [...(job.facts.warnings ?? []), ...event.warnings];
          return job.update({ partial: "" });
        case "cleared":
          return resolve();
        case "error":
          return fail(explain(event.error));
      }
    };
  }).finally(() => {
    watchdog.stop();
    language.removeEventListener("change", configure);
    socket.close();
    // Words that never became final are better than none. The server shares the time out among them.
    if (job.partial) job.add([{ ...open, text: job.partial, words: [{ ...open, word: job.partial }] }]);
    job.update({ partial: "" });
  });
  configure();
  language.addEventListener("change", configure);

  function finish() {
    // Events are answered in order, so `cleared` marks the end of the text.
    tell("input_audio_buffer.commit");
    tell("input_audio_buffer.clear");
    watchdog.feed();
    watchdog.isDue = true;
  }
  return { send, finish, ended };
}
