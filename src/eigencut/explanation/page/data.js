// Reading the page's data, and putting it in words. The user's text only ever becomes text nodes.

/** @type {Payload} */
const given = JSON.parse(byId("given").dataset.given ?? "");

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} properties
 * @param {(Node | string | false | null | undefined)[]} children
 */
function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  if (children.length) fill(element, ...children);
  return element;
}

/** @param {Element} element @param {(Node | string | false | null | undefined)[]} children */
function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/** @param {Packed | null | undefined} packed @returns {Promise<any>} */
async function unpack(packed) {
  if (!packed) return null;
  const binary = atob(packed);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream("gzip"))).json();
}

/** @returns {Promise<Dots>} */
async function readDots() {
  if (!given.dots) return { x: [], y: [], rows: [], ranks: [], confidence: null, links: [], columns: [] };
  const { x, y, steps, ranks, confidence, links } = given.dots;
  const columns = given.columns.map(async (column) => ({
    ...column,
    texts: await unpack(column.texts),
    numbers: await unpack(column.numbers),
  }));
  return {
    x: await unpack(x),
    y: await unpack(y),
    rows: Array.from(d3.cumsum(await unpack(steps))),
    ranks: await unpack(ranks),
    confidence: await unpack(confidence),
    links: (await unpack(links)) ?? [],
    columns: await Promise.all(columns),
  };
}

/** @param {number} count @param {string} [noun] */
function counted(count, noun = given.unit) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Only none is 0%, and only all is 100%. @param {number} share */
function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`;
}

/** @param {Column} column @param {number} dot */
function cell(column, dot) {
  return column.texts?.[dot] ?? String(column.numbers?.[dot] ?? "");
}

/** Without case or accents, for searching. @param {string} text */
function folded(text) {
  return text
    .toLowerCase()
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "");
}

/** @param {string} query */
function wordsOf(query) {
  return folded(query).split(/\s+/).filter(Boolean);
}

/** As `eigencut edit` compares names: "ß" is "SS". @param {string} name */
function caseless(name) {
  return name.toLowerCase().toUpperCase();
}

/** @param {string} name @param {string} type @param {string} text */
function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** What a spreadsheet would run gets an apostrophe in front. @param {string} name @param {(string | number)[][]} rows */
function downloadTable(name, rows) {
  const formula = /^(?![-+][\d.,]*$)(?:\s*[-=+@＝＋－＠]|[\t\r\n])/;
  /** @param {string | number} value */
  const quoted = (value) =>
    typeof value === "number" ? value : `"${formula.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
  download(name, "text/csv", `\ufeff${rows.map((row) => `${row.map(quoted).join(",")}\n`).join("")}`);
}
