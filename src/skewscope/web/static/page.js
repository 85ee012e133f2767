// What the scripts share: the notice, and requests that go one at a time.

export const byId = (id) => document.getElementById(id);
export const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

// A passing notice leaves by itself; a failure stays until it is tapped.
export function say(text, { passing = false, action } = {}) {
  const notice = make("p", { className: passing ? "passing" : "", onclick: () => notice.remove() });
  notice.append(make("span", { textContent: text }), action ?? "");
  byId("notice").replaceChildren(notice);
}

export async function load(address, options) {
  const reply = await fetch(address, options).catch(() => {
    throw new Error("skewscope does not answer. Is it still running?");
  });
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!reply.ok) throw new Error((page.querySelector(".problem") ?? page.body).textContent);
  return Object.assign(page, { address: reply.url });
}

let queue = Promise.resolve();

// In order, so that the last tap is the one that counts.
export const inTurn = (work, failed) => (queue = queue.then(work).catch(failed));
