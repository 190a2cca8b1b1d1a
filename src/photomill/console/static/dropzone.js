// Turns a drop, or a choice of files or a folder, into a list of {path, file}.

import { complain } from "./notices.js";

/** onFiles also gets the number of files in folders that are not pictures. A file chosen by itself is always taken. */
export function dropzone(zone, onFiles) {
  const extensions = zone.dataset.extensions.split(" ");
  const start = new RegExp(zone.dataset.start, "s");
  const isLitter = ({ path }) => /\/(\.|__MACOSX\/|@eaDir\/|Thumbs\.db$|desktop\.ini$)/i.test(path);

  async function isPicture({ path, file }) {
    const named = file.type.startsWith("image/") || extensions.includes(path.split(".").pop().toLowerCase());
    if (named || !path.includes("/")) return true;
    const head = await file
      .slice(0, zone.dataset.headBytes)
      .arrayBuffer()
      .catch(() => []);
    return start.test(String.fromCharCode(...new Uint8Array(head)));
  }

  async function take(found) {
    const files = found.filter((each) => !isLitter(each));
    const pictures = [];
    for (const each of files) if (await isPicture(each)) pictures.push(each);
    pictures.sort((a, b) => a.path.localeCompare(b.path, "en", { numeric: true }));
    return onFiles(pictures, files.length - pictures.length);
  }

  zone.addEventListener("change", ({ target }) => {
    take([...target.files].map((file) => ({ path: file.webkitRelativePath || file.name, file })));
    target.value = "";
  });
  // The whole window takes the drop, since a near miss would make the browser leave for the file.
  addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  addEventListener("dragleave", () => zone.classList.remove("over"));
  addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    if (!zone.offsetParent) return;
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const walks = items.map((item) => walk(item.webkitGetAsEntry(), item.getAsFile()));
    Promise.all(walks).then((found) => take(found.flat()), complain);
  });
}

async function walk(entry, file) {
  if (!entry) return [{ path: file.name, file }];
  if (entry.isFile) return [{ path: entry.fullPath.slice(1), file: await new Promise(entry.file.bind(entry)) }];
  const reader = entry.createReader();
  const children = [];
  // A reader hands out a folder's entries a hundred or so at a time.
  for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length;) children.push(...some);
  return (await Promise.all(children.map((child) => walk(child)))).flat();
}
