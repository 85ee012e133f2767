// Every page works without this file. It sends forms in place, so that the reader keeps their place.

const byId = (id) => document.getElementById(id);
let queue = Promise.resolve();

function say(text) {
  byId("notice").replaceChildren(Object.assign(document.createElement("p"), { textContent: text }));
}

async function load(address, options) {
  const reply = await fetch(address, options).catch(() => {
    throw new Error("skewscope does not answer. Is it still running?");
  });
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!reply.ok) throw new Error((page.querySelector(".problem") ?? page.body).textContent);
  return page;
}

// Show the new order with the post that was rated, or else its neighbour, where it was on the screen.
function swap(page, form, pressed) {
  const card = byId(form.closest("article")?.id);
  const [list, top] = [card?.parentElement.id, card?.getBoundingClientRect().top];
  const position = card && [...card.parentElement.children].indexOf(card);
  if (byId("folded")?.open) page.getElementById("folded")?.setAttribute("open", "");
  byId("live").replaceWith(page.getElementById("live"));
  byId("notice").replaceChildren(...page.getElementById("notice").childNodes);
  if (pressed?.id === "undo") {
    const restored = [...document.querySelectorAll("article")].find(
      (article) => article.querySelector("[name=post]").value === form.elements.post.value,
    );
    restored?.focus();
  } else if (card) {
    const stayed = byId(card.id)?.parentElement.id === list;
    const anchor = stayed ? byId(card.id) : (byId(list)?.children[position] ?? byId(list)?.lastElementChild);
    if (anchor) scrollBy(0, anchor.getBoundingClientRect().top - top);
    (stayed ? byId(pressed.id) : (anchor ?? byId("undo"))).focus({ preventScroll: true });
  }
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (form.dataset.busy) say(form.dataset.busy);
  if (!("live" in form.dataset)) return;
  event.preventDefault();
  const body = new URLSearchParams(new FormData(form, submitter));
  // One at a time, so that the last tap is the one that counts.
  queue = queue
    .then(() => load(form.action, { method: "POST", body }))
    .then((page) => swap(page, form, submitter))
    .catch((error) => say(`Not saved. ${error.message}`));
});

document.addEventListener("change", ({ target }) => {
  if ("submit" in target.dataset) target.form.requestSubmit();
});

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a.why");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const card = link.closest("article");
  const opening = link.getAttribute("aria-expanded") !== "true";
  link.setAttribute("aria-expanded", opening);
  try {
    const reasons = opening && (await load(link.href)).querySelector(".reasons");
    card.querySelector(".reasons")?.remove();
    if (reasons) card.append(reasons);
  } catch (error) {
    say(error.message);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "z" && (event.ctrlKey || event.metaKey)) byId("undo")?.click();
});

const chooser = document.querySelector("input[type=file]");
if (chooser) {
  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    chooser.files = event.dataTransfer.files;
    chooser.form.requestSubmit();
  });
  // Coming back to the page must not find it busy, or the same file could not be chosen again.
  addEventListener("pagehide", () => {
    chooser.value = "";
    byId("notice").replaceChildren();
  });
}
