// Finds the files in a drop, which may hold folders.

/** Browsers know no type for much media, so only a type that is surely something else counts against a file. */
const NOT_MEDIA = /^(image|font)\/|^text\/(?!vnd\.)|^application\/.*(pdf|json|xml|zip|word|excel|document|subrip)/;

/** Call it during the event. A file that was dropped by itself is always taken, and the server judges it. */
export async function droppedFiles(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const found = { files: [], skipped: 0 };
  for (const [entry, file] of items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()])) {
    if (entry?.isDirectory) await addFolder(entry, found);
    else found.files.push({ file, name: file.name });
  }
  return found;
}

async function addFolder(folder, found) {
  const [reader, entries] = [folder.createReader(), []];
  // Each call gives only some of them.
  for (let more; (more = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) {
    entries.push(...more);
  }
  entries.sort((one, other) => one.name.localeCompare(other.name, undefined, { numeric: true }));
  for (const entry of entries.filter(({ name }) => !name.startsWith("."))) {
    if (entry.isDirectory) {
      await addFolder(entry, found);
      continue;
    }
    const file = await new Promise((resolve) => entry.file(resolve, () => resolve(null)));
    if (file && !NOT_MEDIA.test(file.type)) found.files.push({ file, name: entry.fullPath.slice(1) });
    else found.skipped += 1;
  }
}
