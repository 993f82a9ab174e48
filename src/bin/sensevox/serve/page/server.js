// Calls the server with the key, and turns its refusals into sentences.

const RETRY_MS = 2000;
let key = "";

export class ServerError extends Error {
  /** `status` is 0 if no answer came. */
  constructor(status, body) {
    super(explain(status, body));
    this.status = status;
  }
}

function explain(status, body) {
  if (status === 0) return "The server cannot be reached.";
  if (status === 401) return key ? "The API key is wrong." : "This server needs an API key.";
  return body?.error?.message ? sentence(body.error.message) : `The server answered ${status}.`;
}

export const sentence = (text) => text.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, ".");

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

export async function call(path, options) {
  const response = await fetch(path, { ...options, headers: headers() }).catch(() => {
    throw new ServerError(0);
  });
  if (!response.ok) throw new ServerError(response.status, await response.json().catch(() => null));
  return response;
}

export async function describe(signal) {
  try {
    const [model] = (await (await call("v1/models", { signal })).json()).data;
    connection.dispatchEvent(new CustomEvent("ready", { detail: model }));
    return model;
  } catch (error) {
    if (!signal?.aborted) connection.dispatchEvent(new CustomEvent("refused", { detail: error }));
    throw error;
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
