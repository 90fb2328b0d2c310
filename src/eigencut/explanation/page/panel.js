// Beside the map: the list of clusters, the open one, and the chosen rows.

const PAGE = 10;
const MOST_LISTED = 500;
const FEW_VALUES = 6; // Of a row, until it is opened.

class Panel {
  /** @param {Dots} dots @param {Edits} edits @param {DotMap} map @param {(change: Partial<State>, keepsPanel?: boolean) => void} update */
  constructor(dots, edits, map, update) {
    this.dots = dots;
    this.edits = edits;
    this.map = map;
    this.update = update;
    const texts = dots.columns.filter((column) => column.kind === "text");
    this.id = dots.columns.find((column) => column.kind === "id");
    this.text = texts.find((column) => column.name === given.text);
    this.others = dots.columns.filter((column) => column !== this.id && column !== this.text);
  }

  /** @param {State} state @param {Scene} scene */
  show(state, scene) {
    const focused = document.activeElement?.closest("#panel [id]")?.id;
    const { open, chosen } = scene;
    /** @param {string} id @param {string} words @param {Partial<State>} change */
    const undo = (id, words, change) =>
      make("button", { id, className: "chip", onclick: () => this.update(change) }, words);
    fill(
      byId("panel"),
      (open || state.picked) &&
        make(
          "div",
          { className: "line" },
          open && undo("back", "← All clusters", { open: null }),
          state.picked && undo("unpick", `${state.picked.title} ✕`, { picked: null }),
        ),
      open ? this.#details(state, scene, open) : this.#list(state, scene),
      given.dots && chosen && this.#rows(state, scene, chosen),
    );
    // Whoever uses the keys must not be thrown out of the panel when it is drawn anew.
    if (!focused) return;
    const same = document.getElementById(focused);
    (same?.matches(":enabled:not([hidden])") ? same : byId("panel").querySelector("button"))?.focus({
      preventScroll: true,
    });
  }

  /** With a filter, only the clusters that hold its rows. @param {State} state @param {Scene} scene */
  #list({ query, cut }, { clusters, owners, codes, chosen }) {
    const hits = d3.rollup(
      chosen ?? [],
      (dots) => dots.length,
      (dot) => owners[codes[dot]],
    );
    /** @param {Cluster} cluster */
    const count = (cluster) => (chosen && given.dots ? (hits.get(cluster) ?? 0) : cluster.size);
    const words = wordsOf(query);
    /** @param {Cluster} cluster */
    const isNamed = (cluster) =>
      words.length && words.every((word) => folded([cluster.name, cluster.keywords].join()).includes(word));
    const found = clusters.filter((cluster) => !chosen || hits.has(cluster) || isNamed(cluster));
    const listed = d3.sort(found, (cluster) => (cluster.id < 0 ? 1 : -count(cluster))).slice(0, MOST_LISTED);
    const most = d3.max(listed, count) || 1;
    const items = listed.map((cluster) =>
      make(
        "button",
        { id: `open-${cluster.id}`, className: "entry", onclick: () => this.update({ open: cluster.id }) },
        swatch(cluster.colour),
        make("span", { className: "title" }, cluster.name),
        ...this.#badges(cluster, true),
        make("span", { className: "count" }, count(cluster).toLocaleString("en")),
        make("i", { style: `width: ${(100 * count(cluster)) / most}%; background: ${cluster.colour}` }),
      ),
    );
    const heading = counted(found.filter((cluster) => cluster.id >= 0).length, "cluster");
    const more = found.length > listed.length ? `, the largest ${MOST_LISTED} listed` : "";
    return make(
      "div",
      {},
      make(
        "h3",
        { className: "line spread" },
        heading + more,
        cut.isOwn && given.outcome && make("span", { className: "badge outcome" }, given.outcome),
      ),
      make("div", { className: chosen && given.dots ? "short" : "" }, ...items),
    );
  }

  /** What was measured of a part does not hold for the merged whole. @param {Cluster} cluster @param {boolean} isBrief */
  #badges({ parts, verdict, stability, trend, change, outcome }, isBrief) {
    /** @param {string} kind @param {string} words */
    const badge = (kind, words) => make("span", { className: `badge ${kind}` }, words);
    if (parts.length > 1) return [badge("", `${parts.length} merged`)];
    return [
      change && change !== "kept" && badge("change", change),
      trend && badge("", trend === "rising" ? "↗ rising" : "↘ falling"),
      verdict &&
        !(isBrief && verdict === "stable") &&
        badge(verdict, isBrief ? verdict : `${verdict} · ${stability?.toFixed(2)}`),
      outcome && badge("outcome", isBrief ? outcome : `${given.outcome} · ${outcome}`),
    ];
  }

  /** @param {State} state @param {Scene} scene @param {Cluster} cluster */
  #details({ cut }, { clusters }, cluster) {
    const isEditable = given.isEditable && cut.isOwn && cluster.id >= 0;
    const isWhole = cluster.parts.length === 1;
    const chart =
      cut.isOwn && isWhole && document.querySelector(`[data-chart="${cluster.id}"]`)?.cloneNode(true);
    const ids = `${cut.isOwn ? "Cluster" : `${cut.title}, group`} ${cluster.parts.map((part) => part.id).join(" + ")}`;
    const name = isEditable ? this.#nameField(clusters, cluster) : make("b", {}, cluster.name);
    return make(
      "div",
      { className: "details" },
      make("div", { className: "heading" }, swatch(cluster.colour), name),
      make(
        "p",
        { className: "muted" },
        `${ids} · ${counted(cluster.size)} · ${percent(cluster.size / given.nRows)}`,
      ),
      make("div", { className: "line" }, ...this.#badges(cluster, false)),
      !isWhole && make("p", {}, cluster.parts.map((part) => part.name).join(" + ")),
      isWhole && make("p", {}, cluster.keywords?.join(", ")),
      ...(isWhole && !cluster.keywords?.length ? (cluster.traits ?? []) : []).map((trait) =>
        make("p", {}, trait),
      ),
      chart,
      isEditable && this.#mergeField(clusters, cluster),
    );
  }

  /** @param {Cluster[]} clusters @param {Cluster} cluster */
  #nameField(clusters, cluster) {
    const field = make("input", {
      id: "name",
      value: cluster.name,
      ariaLabel: "Name of the cluster",
      title: "Type to rename",
    });
    field.onchange = () => {
      const name = field.value.trim().replace(/\s+/g, " ");
      const twin = clusters.find(
        (other) => other !== cluster && other.id >= 0 && caseless(other.name) === caseless(name),
      );
      this.edits.set([...cluster.parts, ...(twin?.parts ?? [])], twin?.name ?? (name || null));
      // Drawing the panel anew would swallow the click that ended the typing.
      byId("undo").hidden = false;
      this.update({}, Boolean(name) && !twin);
    };
    return field;
  }

  /** @param {Cluster[]} clusters @param {Cluster} cluster */
  #mergeField(clusters, cluster) {
    const others = clusters.filter((other) => other !== cluster && other.id >= 0);
    const nearest = [...(cluster.nearest ?? [])].reverse();
    const sorted = d3.sort(
      others,
      (other) => -Number(d3.max(other.parts, (part) => nearest.indexOf(part.id))),
    );
    const options = sorted.map((other) => new Option(`${other.id}. ${other.name}`));
    const choice = make("select", { id: "partner", ariaLabel: "Cluster to merge with" }, ...options);
    /** @param {Group[]} groups @param {string | null} name */
    const apply = (groups, name) => {
      this.edits.set(groups, name);
      this.update({});
    };
    const merge = () => {
      const pair = [cluster, sorted[choice.selectedIndex]];
      // A name that the reader typed beats the larger cluster's.
      const [lead] = d3.sort(
        pair,
        (one) => !this.edits.names.has(one.id),
        (one) => -one.size,
      );
      apply(
        pair.flatMap((one) => one.parts),
        this.edits.names.get(lead.id) ?? lead.name,
      );
    };
    return make(
      "div",
      { className: "heading" },
      ...(others.length ? [make("button", { id: "merge", onclick: merge }, "Merge with"), choice] : []),
      make(
        "button",
        { id: "undo", hidden: !this.edits.names.has(cluster.id), onclick: () => apply(cluster.parts, null) },
        "Undo",
      ),
    );
  }

  /** @param {State} state @param {Scene} scene @param {number[]} chosen */
  #rows({ order, page }, scene, chosen) {
    const { ranks, confidence } = this.dots;
    /** @type {(a: number, b: number) => number} */
    const doubtful = (a, b) => (confidence ? confidence[a] - confidence[b] : 0) || ranks[b] - ranks[a];
    const sorted = [...chosen].sort(order === "typical" ? (a, b) => ranks[a] - ranks[b] : doubtful);
    const [first, last] = [page * PAGE, Math.min(sorted.length, (page + 1) * PAGE)];
    const isSample = this.dots.x.length < given.nRows;
    const heading = make("h3", { id: "found" }, counted(sorted.length) + (isSample ? " in the sample" : ""));
    if (!sorted.length) return heading;
    /** @param {State["order"]} kind @param {string} words */
    const tab = (kind, words) =>
      make(
        "button",
        { id: kind, ariaPressed: order === kind, onclick: () => this.update({ order: kind }) },
        words,
      );
    /** @param {string} id @param {number} step @param {boolean} disabled */
    const turn = (id, step, disabled) =>
      make(
        "button",
        { id, disabled, ariaLabel: `${id} page`, onclick: () => this.update({ page: page + step }) },
        step < 0 ? "‹" : "›",
      );
    const items = sorted.slice(first, last).map((dot) => {
      const mark = () => this.map.mark(dot);
      const events = { onpointerenter: mark, onfocus: mark, onpointerleave: () => this.map.mark(null) };
      return make("li", { tabIndex: 0, ...events }, ...this.describe(dot, scene, sorted.length === 1));
    });
    return make(
      "div",
      {},
      make(
        "div",
        { className: "line spread" },
        heading,
        make(
          "button",
          { id: "export", className: "plain link", onclick: () => this.#download(scene, sorted) },
          "Download CSV",
        ),
      ),
      sorted.length > 1 &&
        make(
          "div",
          { className: "line spread" },
          make(
            "span",
            { className: "tabs" },
            tab("typical", "Typical first"),
            tab("doubtful", "Doubtful first"),
          ),
          make(
            "span",
            { className: "pager" },
            turn("previous", -1, !page),
            `${first + 1}–${last}`,
            turn("next", 1, last === sorted.length),
          ),
        ),
      make("ol", { id: "members" }, ...items),
    );
  }

  /** A row's text, cluster and values. @param {number} dot @param {Scene} scene @param {boolean} isFull @param {string} [first] */
  describe(dot, { owners, codes, open }, isFull, first) {
    const cluster = owners[codes[dot]];
    const known = d3.sort(
      this.others.filter((column) => cell(column, dot)),
      (column) => column.name !== first,
      (column) => !cluster.telling?.includes(column.name),
    );
    /** @param {Column} column */
    const shown = (column) => {
      const value = column.texts ? null : column.numbers?.[dot];
      return value && value % 1 && !isFull
        ? String(Number(value.toPrecision(Math.abs(value) < 1e4 ? 5 : 9)))
        : cell(column, dot);
    };
    const values = (isFull ? known : known.slice(0, FEW_VALUES)).map((column) =>
      make("span", {}, make("span", { className: "muted" }, `${column.name}\u00a0`), shown(column)),
    );
    const name = this.id ? cell(this.id, dot) : `${given.unit} ${this.dots.rows[dot]}`;
    const sure = this.dots.confidence ? ` · confidence ${percent(this.dots.confidence[dot])}` : "";
    return [
      this.text && make("p", { className: isFull ? "" : "clipped" }, cell(this.text, dot)),
      make("p", { className: "muted" }, make(this.text ? "span" : "b", {}, name), sure),
      cluster !== open && make("p", { className: "muted" }, swatch(cluster.colour), cluster.name),
      make("p", { className: isFull ? "values full" : "values clipped" }, ...values),
    ];
  }

  /** @param {Scene} scene @param {number[]} chosen */
  #download({ owners, codes }, chosen) {
    const { columns, confidence, rows } = this.dots;
    const taken = new Set(columns.map((column) => column.name));
    const own = [given.unit, "cluster", "name", ...(confidence ? ["confidence"] : [])];
    const lines = chosen.map((dot) => [
      rows[dot],
      owners[codes[dot]].id,
      owners[codes[dot]].name,
      ...(confidence ? [confidence[dot]] : []),
      ...columns.map((column) => column.texts?.[dot] ?? column.numbers?.[dot] ?? ""),
    ]);
    downloadTable("rows.csv", [
      [...own.map((name) => (taken.has(name) ? `eigencut ${name}` : name)), ...taken],
      ...lines,
    ]);
  }
}
