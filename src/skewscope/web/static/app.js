// Every page works without these scripts. They send forms in place, so that nothing moves under a finger.

import "./reader.js";
import "./files.js";

// A second tap meant for the last question must not answer the next.
const DOUBLE_TAP = 300;
const shown = performance.now();
let sent = false;

for (const form of document.querySelectorAll("form[data-once]")) {
  form.addEventListener("submit", (event) => {
    if (sent || (tapped && performance.now() - shown < DOUBLE_TAP)) event.preventDefault();
    else sent = true;
  });
}
let tapped = false;
addEventListener("pointerdown", () => (tapped = true));
addEventListener("pageshow", () => (sent = false));

addEventListener("keydown", ({ key, target, repeat, ctrlKey, metaKey, altKey }) => {
  if (repeat || ctrlKey || metaKey || altKey || target.matches("input, select")) return;
  tapped = false;
  document.querySelector(`[aria-keyshortcuts="${CSS.escape(key.toLowerCase())}"]`)?.click();
});

document.querySelector("[data-select]")?.addEventListener("focus", ({ target }) => target.select());
