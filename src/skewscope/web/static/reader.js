// The reader: a rating marks its post and moves nothing. The next load brings the new order.

import { byId, inTurn, load, make, say } from "./page.js";

const DOUBLE_TAP = 500;
const WORDS = { yes: "Rated relevant.", no: "Rated not relevant.", none: "Rating taken back." };
const undoable = [];
let lastTap = {};

function show(form, rating) {
  form.elements.was.value = rating;
  for (const button of form.querySelectorAll("[data-word]")) {
    button.setAttribute("aria-pressed", button.dataset.word === rating);
    button.value = button.dataset.word === rating ? "none" : button.dataset.word;
  }
  form.closest("article").querySelector(".reasons")?.remove();
  form.querySelector(".why")?.removeAttribute("aria-expanded");
}

function rate(form, rating, step) {
  form.dataset.stored ??= form.elements.was.value;
  show(form, rating);
  const body = new URLSearchParams({ post: form.elements.post.value, rating });
  inTurn(
    async () => {
      await load(form.action, { method: "POST", body, headers: { Prefer: "return=minimal" }, keepalive: true });
      form.dataset.stored = rating;
      const action = step && make("button", { id: "undo", textContent: "Undo", onclick: undo });
      say(step ? WORDS[rating] : "Undone.", { passing: true, action });
    },
    (error) => {
      show(form, form.dataset.stored);
      if (undoable.includes(step)) undoable.splice(undoable.indexOf(step), 1);
      say(`Not saved. ${error.message}`);
    },
  );
}

function undo() {
  const { id, was } = undoable.pop() ?? {};
  if (byId(id)) rate(byId(id).querySelector("form"), was);
}

// A setting: the list is replaced, and a control that could not be saved goes back.
function apply(form) {
  const body = new URLSearchParams(new FormData(form));
  const sent = [...form.querySelectorAll("input")].map((input) => [input, input.value, input.checked]);
  inTurn(
    async () => {
      const page = await load(form.action, { method: "POST", body });
      for (const [input, defaultValue, defaultChecked] of sent) Object.assign(input, { defaultValue, defaultChecked });
      if (byId("folded")?.open) page.getElementById("folded")?.setAttribute("open", "");
      byId("live").replaceWith(page.getElementById("live"));
    },
    (error) => {
      form.reset();
      showStrictness();
      say(`Not saved. ${error.message}`);
    },
  );
}

const showStrictness = () => byId("strictness") && (document.querySelector("output").value = byId("strictness").value);
document.addEventListener("input", showStrictness);
document.addEventListener("change", ({ target }) => target.form?.matches("[data-live]") && apply(target.form));

document.addEventListener("submit", (event) => {
  const { target: form, submitter, timeStamp } = event;
  if (!form.matches(".rating")) return;
  event.preventDefault();
  if (submitter.matches(".pass")) {
    form.closest("article").classList.add("skipped");
    const body = new URLSearchParams({ post: form.elements.post.value });
    inTurn(() => load("/skip", { method: "POST", body }), (error) => say(error.message));
  } else if (lastTap.submitter !== submitter || timeStamp - lastTap.timeStamp > DOUBLE_TAP) {
    lastTap = { submitter, timeStamp };
    undoable.push({ id: form.closest("article").id, was: form.elements.was.value });
    rate(form, submitter.value, undoable.at(-1));
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "z" && (event.ctrlKey || event.metaKey) && undoable.length) undo();
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a.why");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const card = link.closest("article");
  const opening = link.getAttribute("aria-expanded") !== "true";
  link.setAttribute("aria-expanded", opening);
  inTurn(
    async () => {
      const reasons = opening && (await load(link.href)).querySelector(".reasons");
      card.querySelector(".reasons")?.remove();
      if (reasons) card.appendChild(reasons).scrollIntoView({ block: "nearest" });
    },
    (error) => say(error.message),
  );
});

// Back, and loading a picture, find the posts in the order and at the place where they were left.
if (document.querySelector("#live[data-keep]")) {
  const query = new URLSearchParams(location.search);
  const key = `${location.pathname} ${query.get("after")}`;
  const left = JSON.parse(sessionStorage.getItem(key));
  const pictured = document.querySelector("article:has(img)");
  if (left && (pictured || performance.getEntriesByType("navigation")[0].type === "back_forward")) {
    history.scrollRestoration = "manual";
    byId("live").innerHTML = left.posts;
    byId(pictured?.id)?.replaceWith(pictured);
    addEventListener("pageshow", () => scrollTo(0, left.top));
  }
  addEventListener("pagehide", () => {
    const posts = byId("live").cloneNode(true);
    for (const picture of posts.querySelectorAll("img")) picture.remove();
    sessionStorage.setItem(key, JSON.stringify({ posts: posts.innerHTML, top: scrollY }));
  });
}
