// The state of the page, and the controls that change it.

async function explore() {
  const edits = new Edits();
  const dots = await readDots();
  /** @type {Map<Cut, number[]>} */
  const codesOf = new Map();
  for (const cut of given.cuts) codesOf.set(cut, (await unpack(cut.codes)) ?? []);
  const [search, colour, level] = /** @type {HTMLInputElement[]} */ (["search", "colour", "level"].map(byId));
  /** @type {Column} */
  const confidence = { name: "confidence", kind: "number", texts: null, numbers: dots.confidence };
  const colourable = [
    ...(dots.confidence ? [confidence] : []),
    ...dots.columns.filter((column) => column.kind !== "id"),
  ];
  /** @type {Map<Column, Colouring>} */
  const colourings = new Map();
  /** @type {string[] | undefined} */
  let searched;

  /** @type {State} */
  const state = {
    cut: given.cuts.find((cut) => cut.isOwn) ?? given.cuts[0],
    open: null,
    query: "",
    picked: null,
    colour: "",
    order: "typical",
    page: 0,
  };
  let scene = sceneOf();

  document.documentElement.classList.add("live");
  const map = new DotMap(dots, {
    hover,
    click: (dot) => {
      update({
        open: null,
        query: "",
        picked: { title: `One ${given.unit}`, has: (other) => other === dot },
      });
      map.mark(dot);
    },
    open: (id) => update({ open: id, picked: null }),
    circle: (has) => {
      setCircling(false);
      update({ open: null, picked: { title: "Circled", has } });
    },
  });
  const panel = new Panel(dots, edits, map, update);

  /** @returns {Scene} */
  function sceneOf() {
    const [owners, codes] = [edits.owners(state.cut), codesOf.get(state.cut) ?? []];
    const open = owners[state.cut.groups.findIndex((group) => group.id === state.open)];
    const words = wordsOf(state.query);
    if (words.length) {
      const texts = dots.columns.filter((column) => column.texts);
      searched ??= dots.x.map((_, dot) => folded(texts.map((column) => cell(column, dot)).join("\n")));
    }
    /** @param {number} dot */
    const passes = (dot) =>
      (!open || owners[codes[dot]] === open) &&
      (!state.picked || state.picked.has(dot)) &&
      words.every((word) => searched?.[dot].includes(word));
    const chosen = open || state.picked || words.length ? d3.range(codes.length).filter(passes) : null;
    return { clusters: [...new Set(owners)], owners, codes, chosen, open };
  }

  /** @param {Partial<State>} change */
  function update(change, keepsPanel = false) {
    Object.assign(state, { page: 0 }, change);
    scene = sceneOf();
    // A cluster that was found by its name may have no row with those words.
    if (typeof change.open === "number" && given.dots && !scene.chosen?.length) {
      Object.assign(state, { query: "", picked: null });
      scene = sceneOf();
    }
    if (search.value.trim() !== state.query) search.value = state.query;
    level.value = String(given.cuts.indexOf(state.cut));
    const column = state.colour ? colourable[Number(state.colour)] : undefined;
    if (column && !colourings.has(column)) colourings.set(column, colouringOf(column));
    const byCluster = { codes: scene.codes, palette: scene.owners.map((owner) => owner.colour) };
    /** @type {Colouring} */
    const colouring = (column && colourings.get(column)) ?? byCluster;
    /** @param {number} code @param {string} name */
    const pick = (code, name) =>
      update({ picked: { title: `${column?.name}: ${name}`, has: (dot) => colouring.codes[dot] === code } });
    if ("colour" in change) fill(byId("key"), ...keyOf(colouring, pick));
    map.show(scene, colouring);
    if (!keepsPanel) panel.show(state, scene);
    if ("open" in change) byId("panel").scrollTop = 0;
    hover(null);
    byId("status").textContent = scene.chosen && given.dots ? `${counted(scene.chosen.length)} chosen` : "";
    byId("edits").hidden = !edits.names.size;
    byId("edited").textContent =
      `You have edited ${counted(edits.names.size, "cluster")}.${edits.areKept ? "" : " This viewer cannot keep edits, so download them."}`;
  }

  /** @param {number | null} dot */
  function hover(dot) {
    const tip = byId("tip");
    tip.hidden = dot === null;
    if (dot === null) return byId("mark").removeAttribute("d");
    const [x, y] = map.mark(dot) ?? [0, 0];
    fill(tip, ...panel.describe(dot, scene, false, state.colour && colourable[Number(state.colour)].name));
    const { clientWidth, clientHeight } = byId("frame");
    tip.style.left = `${Math.max(4, Math.min(x + 14, clientWidth - tip.offsetWidth - 4))}px`;
    tip.style.top = `${y + 14 + tip.offsetHeight < clientHeight ? y + 14 : Math.max(4, y - 14 - tip.offsetHeight)}px`;
  }

  /** @param {boolean} isOn */
  function setCircling(isOn) {
    map.isCircling = isOn;
    byId("circle").ariaPressed = String(isOn);
    byId("frame").classList.toggle("circling", isOn);
  }

  /** @param {Cut} cut @param {number} place */
  const option = (cut, place) => {
    const size = counted(cut.groups.filter((group) => group.id >= 0).length, cut.isOwn ? "cluster" : "group");
    return new Option(cut.isLevel ? `${cut.title}: ${size}` : cut.title, String(place));
  };
  for (const [label, isLevel] of /** @type {const} */ ([
    ["Levels, broad to fine", true],
    ["Other numbers of clusters", false],
  ])) {
    const options = given.cuts.flatMap((cut, place) => (cut.isLevel === isLevel ? [option(cut, place)] : []));
    if (options.length) level.append(make("optgroup", { label }, ...options));
  }
  level.disabled = given.cuts.length < 2;
  colour.append(...colourable.map((column, place) => new Option(column.name, String(place))));
  level.onchange = () => update({ cut: given.cuts[Number(level.value)], open: null });
  colour.onchange = () => update({ colour: colour.value });
  search.oninput = () => update({ query: search.value.trim() });
  byId("circle").onclick = () => setCircling(!map.isCircling);
  byId("closer").onclick = () => map.zoomBy(2);
  byId("further").onclick = () => map.zoomBy(0.5);
  byId("whole").onclick = () => map.zoomBy(0);
  byId("fit").onclick = () => (scene.chosen?.length ? map.zoomTo(scene.chosen) : map.zoomBy(0));
  byId("save-names").onclick = () => edits.downloadNames();
  byId("save-page").onclick = () => edits.downloadPage();
  for (const button of document.querySelectorAll("button[data-k]")) {
    const cut = given.cuts.find(({ title }) => title === `k = ${button.getAttribute("data-k")}`);
    if (!cut) button.remove();
    button.addEventListener("click", () => {
      update({ cut, open: null });
      byId("explorer").scrollIntoView();
      level.focus();
    });
  }
  document.onkeydown = (event) => {
    if (event.key === "Escape" && document.activeElement?.id !== "name") {
      setCircling(false);
      update({ open: null, picked: null, query: "" });
    } else if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
      event.preventDefault();
      search.focus();
    }
  };
  // Paper has no clicks to open a card with, and another width.
  /** @type {Element[]} */
  let closed = [];
  window.onbeforeprint = () => {
    closed = [...document.querySelectorAll("details.card:not([open])")];
    for (const card of closed) card.toggleAttribute("open");
  };
  window.onafterprint = () => {
    for (const card of closed) card.toggleAttribute("open");
  };
  update({});
}

explore();
