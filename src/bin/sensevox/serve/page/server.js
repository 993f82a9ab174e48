// Calls the server with the key, and keeps an eye on whether it still answers.

import { explain } from "./wording.js";

const RETRY_MS = 2000;
/** How often the server is asked how it is, and how long it may take to answer. */
const HEARTBEAT_MS = 4000;
const ANSWER_MS = 8000;
/** An answer that is under way has a sign of life every 15 s. */
const SILENCE_MS = 40_000;
let key = "";
let isAnswering = true;

export class ServerError extends Error {
  /** `status` is 0 if no answer came. */
  constructor(status, body) {
    super(describeRefusal(status, body));
    this.status = status;
  }
}

function describeRefusal(status, body) {
  if (status === 0) return "The server cannot be reached.";
  if (status === 401) return key ? "The API key is wrong." : "This server needs an API key.";
  return body?.error?.message ? explain(body.error) : `The server answered ${status}.`;
}

/** Sends `ready` with the model's description, or `refused` with an error, each time that the server is asked. */
export const connection = new EventTarget();

export function useKey(text) {
  key = text.trim();
  return describe();
}

export function headers() {
  if (!/^[!-~]*$/.test(key)) throw new ServerError(401);
  return key ? { Authorization: `Bearer ${key}` } : {};
}

export function form(fields) {
  const body = new FormData();
  for (const [name, value] of fields) body.append(name, value);
  return body;
}

/** Gives the whole body, as a blob. */
export async function call(path, options) {
  const unreachable = () => Promise.reject(new ServerError(0));
  const response = await fetch(path, { ...options, headers: headers() }).catch(unreachable);
  if (!response.ok) throw new ServerError(response.status, await response.json().catch(() => null));
  return response.blob().catch(unreachable);
}

export async function describe(signal = new AbortController().signal) {
  const asked = key;
  // An answer about an earlier key, or to a call that was dropped, says nothing.
  const tell = (type, detail) => asked === key && !signal.aborted && connection.dispatchEvent(new CustomEvent(type, { detail }));
  try {
    const answer = await call("v1/models", { signal: AbortSignal.any([signal, AbortSignal.timeout(ANSWER_MS)]) });
    const [model] = JSON.parse(await answer.text()).data;
    tell("ready", model);
    return model;
  } catch (error) {
    tell("refused", error);
    throw error;
  }
}

export async function beat() {
  for (;;) {
    await describe().catch(() => {});
    await new Promise((resolve) => setTimeout(resolve, HEARTBEAT_MS));
  }
}

connection.addEventListener("ready", () => (isAnswering = true));
connection.addEventListener("refused", ({ detail }) => (isAnswering = detail.status !== 0));

/** Calls `onhang` once if nothing has moved for a while, and either the server is gone or an answer `isDue`. */
export class Watchdog {
  isDue = false;
  #movedAt = performance.now();
  #timer;

  constructor(onhang) {
    this.#timer = setInterval(() => {
      const still = performance.now() - this.#movedAt;
      if (!(isAnswering ? this.isDue && still > SILENCE_MS : still > ANSWER_MS)) return;
      this.stop();
      onhang();
    }, 1000);
  }

  feed() {
    this.#movedAt = performance.now();
  }

  stop() {
    clearInterval(this.#timer);
  }
}

/** Ends when asking again may help. For a wrong key, that is once another has been accepted. */
export function pause(error, signal) {
  return new Promise((resolve) => {
    signal.addEventListener("abort", resolve, { once: true });
    if (error.status === 401) connection.addEventListener("ready", resolve, { once: true });
    else setTimeout(resolve, RETRY_MS);
  });
}

export function openSocket() {
  const escapedKey = encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29");
  const address = new URL("v1/realtime?intent=transcription", location.href.replace(/^http/, "ws"));
  return new WebSocket(address, ["realtime", `openai-insecure-api-key.${escapedKey}`]);
}
