// Whatever comes from the server or the user is set as text, never as markup.

export const element = (id) => document.getElementById(id);

export function create(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves the same text alone, or a screen reader would read it out again. */
export function say(target, text, isError = false) {
  if (target.textContent !== text) target.textContent = text;
  target.classList.toggle("error", isError);
}

export function showProgress(bar, job) {
  bar.hidden = job.state !== "running";
  if (job.progress === null) bar.removeAttribute("value");
  else bar.value = job.progress;
}

/** For a button that changes its meaning or gives way to another, where a double click would undo itself. */
export function onSingleClick(button, action) {
  button.onclick = ({ detail }) => detail < 2 && action();
}

export function clock(seconds) {
  const [hours, rest] = [Math.floor(seconds / 3600), new Date(seconds * 1000).toISOString().slice(14, 19)];
  return hours ? `${hours}:${rest}` : rest;
}
