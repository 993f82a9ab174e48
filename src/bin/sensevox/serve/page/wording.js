// Words the server's messages for someone who has no command line and fills in no request.

const BY_CODE = {
  audio_too_long: "The recording is longer than this server allows. Cut it into shorter files.",
  upload_too_large: "The file is larger than this server allows. Compress it, or cut it into shorter files.",
  upload_timeout: "The file took too long to send. Check the network, and try again.",
  queue_full: "The server is busy.",
  too_many_connections: "The server is busy.",
  transcript_too_large: "The transcript is too long for the server to convert.",
  origin_not_allowed: "The server refuses pages at this address. Open it by its IP address, or ask whoever runs it.",
};
/** A field of a request, a command or a flag. */
const JARGON = /`|(^|\s)--?[a-z]/;

export const sentence = (text) => text.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, ".");

/** A field that the page has is called by its label. Advice that names any other is for programs, and is left out. */
export function plain(message) {
  const label = (whole, name) => {
    const text = document.querySelector(`[name="${name}"]`)?.labels[0]?.firstChild.textContent.trim();
    return text ? `“${text}”` : whole;
  };
  const [what, ...advice] = message.replace(/`(\w+)(=[^`]*)?`/g, label).split("; ");
  const bare = what.replace(/`([^`]*)`|(?<=^|\s)--([a-z-]+)/g, (_, field, flag) => (field ?? flag).replace(/[_-]/g, " "));
  return sentence([bare, ...advice.filter((clause) => !JARGON.test(clause))].join("; "));
}

/** For the `error` object of an answer or an event. */
export function explain({ code, message, type }) {
  const advice = type === "server_error" ? " Try again, or tell whoever runs the server." : "";
  return BY_CODE[code] ?? plain(message) + advice;
}
