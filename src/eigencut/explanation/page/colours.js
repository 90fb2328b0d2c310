// Colour the dots by a column, and draw the key to it.

const BLANK = "#c4c9cf";
const RAMP = d3.quantize(d3.interpolateRgbBasis(["#d5e21a", "#54c568", "#21918c", "#3b528b", "#440154"]), 32);
const CATEGORIES = d3
  .range(16)
  .map((place) => d3.hsl(222 + 157.5 * place, 0.7, [0.52, 0.52, 0.36][place % 3]).formatHex());

/** @param {Column} column @returns {Colouring} */
function colouringOf(column) {
  return column.numbers ? byNumber(column.numbers, column.kind === "date") : byCategory(column.texts ?? []);
}

/** A few extreme values must not use up the ramp. @param {(number | null)[]} numbers @param {boolean} isDate */
function byNumber(numbers, isDate) {
  const sorted = Float64Array.from(numbers.filter((number) => number !== null)).sort();
  const tail = Math.floor(sorted.length / 100);
  const trim = sorted[tail] < sorted[sorted.length - 1 - tail] ? tail : 0;
  const [low, high] = [sorted[trim] ?? 0, sorted[sorted.length - 1 - trim] ?? 0];
  const step = d3.scaleQuantize([low, high], d3.range(RAMP.length));
  /** @param {number} value */
  const words = (value) =>
    isDate ? d3.utcFormat("%Y-%m-%d")(new Date(864e5 * value)) : String(Number(value.toPrecision(5)));
  return /** @type {Colouring} */ ({
    codes: numbers.map((number) => (number === null ? RAMP.length : step(number))),
    palette: [...RAMP, BLANK],
    ends: [
      (sorted[0] < low ? "≤ " : "") + words(low),
      (Number(sorted.at(-1)) > high ? "≥ " : "") + words(high),
    ],
  });
}

/** The commonest get a colour each. @param {string[]} texts @returns {Colouring} */
function byCategory(texts) {
  const counts = d3.rollups(
    texts,
    (alike) => alike.length,
    (text) => text,
  );
  const common = d3.sort(counts, ([, count]) => -count).slice(0, CATEGORIES.length);
  const places = new Map(common.map(([text], place) => [text, place]));
  return {
    codes: texts.map((text) => places.get(text) ?? places.size),
    palette: [...CATEGORIES.slice(0, places.size), BLANK],
    names: [...common.map(([text]) => text || "(blank)"), ...(counts.length > places.size ? ["others"] : [])],
  };
}

/** @param {string} colour */
function swatch(colour) {
  return make("span", { className: "swatch", style: `background: ${colour}` });
}

/** @param {Colouring} colouring @param {(code: number, name: string) => void} pick */
function keyOf({ palette, names, ends }, pick) {
  if (ends)
    return [
      ends[0],
      make("span", { className: "ramp", style: `background: linear-gradient(90deg, ${RAMP})` }),
      ends[1],
    ];
  return (names ?? []).map((name, code) =>
    make("button", { className: "plain", onclick: () => pick(code, name) }, swatch(palette[code]), name),
  );
}
