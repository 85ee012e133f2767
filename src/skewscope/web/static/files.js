// Auditing: dropped files and folders are sent with their paths, and a correction updates the page in place.

import { byId, inTurn, load, say } from "./page.js";

const pause = () => new Promise((resume) => setTimeout(resume, 300));

// The files below a dropped entry, each with its path.
async function filesIn(entry) {
  if (entry.isFile) return [[await new Promise((found, failed) => entry.file(found, failed)), entry.fullPath]];
  const [reader, files] = [entry.createReader(), []];
  for (let part; (part = await new Promise((found, failed) => reader.readEntries(found, failed))).length; ) {
    files.push(...(await Promise.all(part.map(filesIn))).flat());
  }
  return files;
}

function send(form, files) {
  const [size, largest] = [files.reduce((sum, [file]) => sum + file.size, 0), Number(form.dataset.largest)];
  if (size > largest) {
    return say(`That is ${Math.ceil(size / 1e6)} MB, and this page takes ${largest / 1e6}. Zip it, or use the command line.`);
  }
  if (!files.length) return;
  const [body, request] = [new FormData(), new XMLHttpRequest()];
  for (const [file, path] of files) body.append("files", file, path);
  request.open("POST", form.action);
  request.responseType = "document";
  request.upload.onprogress = ({ loaded, total }) => say(`Sending the files: ${Math.floor((100 * loaded) / total)}%`);
  request.onerror = () => say("The files could not be sent. Is skewscope still running?");
  request.onload = () => {
    if (request.status !== 200) return say(request.response?.querySelector(".problem")?.textContent ?? request.statusText);
    byId("notice").replaceChildren();
    location.assign(request.responseURL);
  };
  request.send(body);
}

const chooser = document.querySelector("form.drop");
if (chooser) {
  chooser.addEventListener("change", ({ target }) => {
    send(chooser, [...target.files].map((file) => [file, file.webkitRelativePath || file.name]));
    target.value = "";
  });
  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", async (event) => {
    event.preventDefault();
    const items = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
    const found = items.map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry?.isDirectory ? filesIn(entry) : [[file, file.name]];
    });
    send(chooser, (await Promise.all(found)).flat());
  });
}

const form = document.querySelector("form[data-understood]");
let changes = 0;

// Menus are set and not replaced, since the next one may be open already.
function update(old, part) {
  if (old.dataset.part && old.dataset.part === part.dataset.part) {
    for (const menu of part.querySelectorAll("select")) {
      if (form.elements[menu.name].value !== menu.value) form.elements[menu.name].value = menu.value;
    }
  } else if (!part.isEqualNode(old)) old.replaceWith(part);
}

form?.addEventListener("change", ({ target }) => {
  // Only a snapshot can be made of several columns.
  for (const menu of target.closest(".columns")?.querySelectorAll("select") ?? []) {
    if (menu !== target && menu.value === target.value && menu.value !== "snapshot") menu.value = "";
  }
  const change = ++changes;
  byId("status").ariaBusy = true;
  inTurn(
    async () => {
      if (change !== changes) return; // a later one sends everything
      let page = await load(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
      while (page.querySelector("progress")) {
        await pause();
        page = await load(page.address);
      }
      while (document.querySelector("button:active")) await pause(); // it must not move from under the finger
      if (change !== changes) return; // the page has changed since, and must not be set back
      const focused = document.activeElement.id;
      for (const part of page.querySelectorAll("[data-part]")) update(byId(part.id), part);
      byId(focused)?.focus({ preventScroll: true });
    },
    (error) => {
      byId("status").ariaBusy = null;
      say(`Not applied. ${error.message}`);
    },
  );
});
