// The page is whole without this script. It adds search, sorting, downloads and copying.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const button = (textContent, onclick) => make("button", { type: "button", textContent, onclick });

function tools(...children) {
  const bar = make("p", { className: "tools" });
  bar.append(...children);
  return bar;
}

function save(blob, download) {
  const href = URL.createObjectURL(blob);
  make("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function saveCsv({ dataset }) {
  const packed = new Blob([Uint8Array.from(atob(dataset.csv), (letter) => letter.charCodeAt(0))]);
  const text = await new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).blob();
  save(new Blob([text], { type: "text/csv" }), `${dataset.name}.csv`);
}

// The figure as it stands alone: its frame, with the page's panels copied in.
function standalone(figure) {
  const frame = figure.querySelector("template").content.firstElementChild.cloneNode(true);
  const panels = all(".panels svg", figure);
  all("[data-panel]", frame).forEach((place, at) => place.append(...panels[at].cloneNode(true).childNodes));
  return new XMLSerializer().serializeToString(frame);
}

async function savePng(figure) {
  const scale = 3;
  const image = make("img", { src: `data:image/svg+xml,${encodeURIComponent(standalone(figure))}` });
  await image.decode();
  const canvas = make("canvas", { width: image.width * scale, height: image.height * scale });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((blob) => save(blob, `${figure.dataset.name}.png`));
}

for (const figure of all("figure")) {
  const saveSvg = () => save(new Blob([standalone(figure)], { type: "image/svg+xml" }), `${figure.dataset.name}.svg`);
  figure.append(
    tools("Download", button("SVG", saveSvg), button("PNG", () => savePng(figure)), button("CSV", () => saveCsv(figure))),
  );
}

const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

// A cell such as "−4.2", "47%", "< 0.001" or "∞" as a number; NaN for text.
function amount(text) {
  const bare = text.replace("−", "-").replace("∞", "Infinity").replace(/,|%$| points$|^(<|under|over) /g, "");
  return bare ? Number(bare) * (/^(<|under) /.test(text) ? 0.999 : text.startsWith("over ") ? 1.0001 : 1) : NaN;
}

// Lays out a few hundred rows at a time, since thousands would stall a phone at each key.
class Table {
  static STEP = 300;

  constructor(part) {
    this.body = part.querySelector("tbody");
    this.rows = this.sorted = [...this.body.rows];
    this.search = make("input", { type: "search", placeholder: "Search", ariaLabel: "Search this table" });
    this.search.oninput = () => this.pick(null);
    this.status = make("span", { role: "status" });
    this.everything = button("Show all", () => this.pick(null, ""));
    const box = part.querySelector(".scroll");
    box.before(tools(this.search, button("CSV", () => saveCsv(part)), this.status, this.everything));
    box.onscroll = () => box.scrollTop + 2 * box.clientHeight > box.scrollHeight && this.extend();
    all("th", part).forEach((heading, column) => {
      heading.replaceChildren(button(heading.textContent, () => this.sort(heading, column)));
    });
    this.pick(null);
  }

  pick(chosen, query = this.search.value) {
    this.chosen = chosen;
    this.search.value = query;
    const words = plain(query).split(/\s+/).filter(Boolean);
    const text = (row) => (row.plain ??= plain([...row.cells].map((cell) => cell.textContent).join(" ")));
    this.shown = this.sorted.filter((row) => (chosen?.has(row) ?? true) && words.every((word) => text(row).includes(word)));
    const some = this.shown.length < this.rows.length;
    this.status.textContent = some ? `${this.shown.length.toLocaleString("en")} of ${this.rows.length.toLocaleString("en")} rows` : "";
    this.everything.hidden = !some;
    this.body.replaceChildren();
    this.extend();
  }

  extend(rows = Table.STEP) {
    this.body.append(...this.shown.slice(this.body.rows.length, this.body.rows.length + rows));
  }

  sort(heading, column) {
    const sign = heading.ariaSort === "descending" ? 1 : heading.ariaSort === "ascending" ? -1 : 0;
    const cells = this.rows.map((row) => [row, row.cells[column].textContent]);
    const keys = cells.map(([row, text]) => ({ row, text, number: amount(text) }));
    const numeric = keys.every(({ text, number }) => !text || !Number.isNaN(number));
    const direction = sign || (numeric ? -1 : 1);
    const { compare } = new Intl.Collator(undefined, { numeric: true });
    keys.sort((a, b) => !a.text - !b.text || direction * (numeric ? a.number - b.number : compare(a.text, b.text)));
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    this.sorted = keys.map(({ row }) => row);
    this.pick(this.chosen);
  }
}

const tables = new Map(all("details.table").map((part) => [part, new Table(part)]));

for (const link of all("a.behind")) {
  link.onclick = (event) => {
    event.preventDefault();
    const [part, table] = [...tables].find(([part]) => part.dataset.name === decodeURIComponent(link.hash).slice(1).replace(/-\d+$/, ""));
    table.pick(new Set(link.dataset.rows.split(",").map((at) => table.rows[at])), "");
    part.open = true;
    part.querySelector("summary").focus();
    part.scrollIntoView();
  };
}

for (const part of navigator.clipboard ? all(".paste") : []) {
  const copy = button("Copy", async () => {
    await navigator.clipboard.writeText(part.innerText);
    copy.textContent = "Copied";
  });
  part.after(tools(copy));
}

// Paper has no way to open a fold or to scroll.
addEventListener("beforeprint", () => {
  for (const fold of all("details:not(.table)", document.querySelector("main"))) fold.open = true;
  for (const [part, table] of tables) if (part.open) table.extend(Infinity);
});
