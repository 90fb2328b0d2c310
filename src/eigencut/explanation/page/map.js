// The map: dots on a canvas, names over them, and zoom by wheel, fingers and keys.

const MOST_NAMES = 60;
const REACH = 12; // Pixels within which the pointer finds a dot.

/** @param {number} angle @param {string} sides The letters for below and above zero. */
function degrees(angle, sides) {
  return `${Number(Math.abs(angle).toFixed(8))}°${angle % 180 ? sides[Number(angle > 0)] : ""}`;
}

class DotMap {
  #frame = byId("frame");
  #canvas = /** @type {HTMLCanvasElement} */ (byId("dots"));
  #context = /** @type {CanvasRenderingContext2D} */ (
    this.#canvas.getContext("2d", { willReadFrequently: true })
  );
  #zoom = /** @type {d3.ZoomBehavior<HTMLElement, unknown>} */ (d3.zoom()).scaleExtent([1, 500]);
  /** From the data to the frame, before and after zooming. */
  #home = [d3.scaleLinear(), d3.scaleLinear()];
  #view = this.#home;
  /** @type {{scene: Scene, colouring: Colouring, order: number[], nDimmed: number} | undefined} */
  #shown;
  #isDue = false;
  #isFitted = false;
  isCircling = false;

  /**
   * @param {Dots} dots
   * @param {{hover: (dot: number | null) => void, click: (dot: number) => void, open: (id: number) => void,
   *   circle: (has: (dot: number) => boolean) => void}} on
   */
  constructor(dots, on) {
    this.dots = dots;
    this.on = on;
    // In the file's order, the last cluster would hide the others.
    this.shuffled = d3.shuffler(d3.randomLcg(0))(d3.range(dots.x.length));
    this.spans = this.#spans();
    const frame = d3.select(this.#frame);
    this.#zoom.on("zoom", () => this.#moved());
    this.#zoom.filter((event) => {
      if (event.type === "wheel") return true;
      // Until the map is zoomed, one finger scrolls the page.
      const scrolls = event.touches?.length === 1 && d3.zoomTransform(this.#frame).k === 1;
      return !(this.isCircling || event.shiftKey || event.button || scrolls);
    });
    frame.call(this.#zoom);
    this.#frame.onpointerdown = (event) => {
      if (this.isCircling || event.shiftKey) this.#circle(event);
    };
    this.#frame.addEventListener("pointermove", (event) => event.buttons || on.hover(this.#dotAt(event)));
    this.#frame.onpointerleave = () => on.hover(null);
    this.#canvas.onclick = (event) => {
      const dot = this.#dotAt(event);
      if (dot !== null) on.click(dot);
    };
    this.#frame.onkeydown = (event) => this.#key(event);
    new ResizeObserver(() => this.fit()).observe(this.#frame);
  }

  /** How far the dots reach each way, but for any that lie very far out. */
  #spans() {
    const centres = given.cuts.flatMap((cut) => cut.groups.flatMap((group) => (group.at ? [group.at] : [])));
    return [this.dots.x, this.dots.y].map((values, axis) => {
      const sorted = new Float64Array(values.concat(centres.map((at) => at[axis]))).sort();
      const tail = Math.floor(sorted.length / 500);
      const [low, high] = [sorted[tail] ?? 0, sorted.at(-1 - tail) ?? 0];
      const near = sorted.filter((value) => value >= 3 * low - 2 * high && value <= 3 * high - 2 * low);
      return {
        middle: ((near[0] ?? 0) + (near.at(-1) ?? 0)) / 2,
        length: (near.at(-1) ?? 0) - (near[0] ?? 0) || 1,
      };
    });
  }

  /** Fit the dots to the frame. */
  fit() {
    const [width, height] = [this.#frame.clientWidth, this.#frame.clientHeight];
    const { spans } = this;
    const margin = given.dots && !given.axes ? 0.88 : 0.78;
    let [across, up] = [(margin * width) / spans[0].length, (margin * height) / spans[1].length];
    if (!given.axes) {
      // A layout has no unit, so it may stretch a little.
      [across, up] = [Math.min(across, 1.4 * up), Math.min(up, 1.4 * across)];
    } else if (given.aspect) {
      up = Math.min(up, across / given.aspect);
      across = up * given.aspect;
    }
    /** @param {number} middle @param {number} half @param {number[]} pixels */
    const scale = (middle, half, pixels) => d3.scaleLinear([middle - half, middle + half], pixels);
    this.#home = [
      scale(spans[0].middle, width / across / 2, [0, width]),
      scale(spans[1].middle, height / up / 2, [height, 0]),
    ];
    this.#zoom.translateExtent([
      [-width, -height],
      [2 * width, 2 * height],
    ]);
    const density = Math.min(2, devicePixelRatio);
    Object.assign(this.#canvas, { width: Math.ceil(density * width), height: Math.ceil(density * height) });
    // On paper the canvas is scaled and not drawn again, and the axes must follow it.
    d3.select("#frame > svg").attr("viewBox", `0 0 ${width} ${height}`);
    this.#isFitted = width > 0 && height > 0;
    this.#moved();
    this.#draw();
  }

  /** @param {Scene} scene @param {Colouring} colouring */
  show(scene, colouring) {
    const chosen = new Set(scene.chosen);
    const dimmed = scene.chosen ? this.shuffled.filter((dot) => !chosen.has(dot)) : [];
    const lit = scene.chosen ? this.shuffled.filter((dot) => chosen.has(dot)) : this.shuffled;
    this.#shown = { scene, colouring, order: dimmed.concat(lit), nDimmed: dimmed.length };
    this.#draw();
  }

  /** @param {number} factor 0 shows everything. */
  zoomBy(factor) {
    if (factor) this.#glide().call(this.#zoom.scaleBy, factor);
    else this.#glide().call(this.#zoom.transform, d3.zoomIdentity);
  }

  /** Bring the bulk of these dots into view. @param {number[]} dots */
  zoomTo(dots) {
    if (!dots.length) return;
    const [[left, right], [top, bottom]] = [this.dots.x, this.dots.y].map((values, axis) =>
      [0.02, 0.98].map((share) => d3.quantile(dots, share, (dot) => this.#home[axis](values[dot])) ?? 0),
    );
    const [width, height] = [this.#frame.clientWidth, this.#frame.clientHeight];
    const k = Math.max(1, Math.min(12, (0.7 * width) / (right - left), (0.7 * height) / (bottom - top)));
    const centred = d3.zoomIdentity.translate(width / 2, height / 2).scale(k);
    this.#glide().call(this.#zoom.transform, centred.translate(-(left + right) / 2, -(top + bottom) / 2));
  }

  /** Ring a dot, and draw its links. @param {number | null} dot @returns {Point | null} Its place in the frame. */
  mark(dot) {
    const path = d3.path();
    const { links } = this.dots;
    if (dot !== null) {
      path.arc(...this.#place(dot), 6, 0, 2 * Math.PI);
      for (let end = links.indexOf(dot); end >= 0; end = links.indexOf(dot, end + 1)) {
        path.moveTo(...this.#place(dot));
        path.lineTo(...this.#place(links[end ^ 1]));
      }
    }
    byId("mark").setAttribute("d", String(path));
    return dot === null ? null : this.#place(dot);
  }

  #glide() {
    const duration = matchMedia("(prefers-reduced-motion)").matches ? 0 : 300;
    return d3.select(this.#frame).transition().duration(duration);
  }

  /** @param {number} dot @returns {Point} */
  #place(dot) {
    return [this.#view[0](this.dots.x[dot]), this.#view[1](this.dots.y[dot])];
  }

  /** The scales without their options, which cost more than the drawing. */
  #quickView() {
    return this.#view.map((scale) => {
      const [[low, high], [start, end]] = [scale.domain(), scale.range()];
      const slope = (end - start) / (high - low);
      return (/** @type {number} */ value) => start + slope * (value - low);
    });
  }

  /** Chosen dots are the easier to hit. @param {MouseEvent} event */
  #dotAt(event) {
    const [x, y] = d3.pointer(event, this.#frame);
    const [across, up] = this.#quickView();
    for (const among of [this.#shown?.scene.chosen ?? [], this.shuffled]) {
      /** @param {number} dot */
      const gap = (dot) => (across(this.dots.x[dot]) - x) ** 2 + (up(this.dots.y[dot]) - y) ** 2;
      const nearest = d3.least(among, gap);
      if (nearest !== undefined && gap(nearest) <= REACH ** 2) return nearest;
    }
    return null;
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const factor = { "+": 1.6, "=": 1.6, "-": 1 / 1.6, 0: 0 }[event.key];
    const step = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || (factor === undefined && !step)) return;
    event.preventDefault();
    const pixels = 60 / d3.zoomTransform(this.#frame).k;
    if (step) d3.select(this.#frame).call(this.#zoom.translateBy, pixels * step[0], pixels * step[1]);
    else this.zoomBy(factor ?? 0);
  }

  /** @param {PointerEvent} first */
  #circle(first) {
    const corners = [d3.pointer(first, this.#frame)];
    this.#frame.setPointerCapture(first.pointerId);
    this.#frame.onpointermove = (event) => {
      corners.push(d3.pointer(event, this.#frame));
      byId("lasso").setAttribute("d", `M${corners.join("L")}Z`);
    };
    this.#frame.onlostpointercapture = () => {
      this.#frame.onpointermove = this.#frame.onlostpointercapture = null;
      byId("lasso").removeAttribute("d");
      const inside = new Set(this.shuffled.filter((dot) => d3.polygonContains(corners, this.#place(dot))));
      if (inside.size) this.on.circle((dot) => inside.has(dot));
    };
  }

  #moved() {
    const transform = d3.zoomTransform(this.#frame);
    this.#view = [transform.rescaleX(this.#home[0]), transform.rescaleY(this.#home[1])];
    this.#frame.classList.toggle("zoomed", transform.k > 1);
    this.on.hover(null);
    if (!this.#isDue) requestAnimationFrame(() => this.#isDue && this.#draw());
    this.#isDue = true;
  }

  #draw() {
    this.#isDue = false;
    if (!this.#shown || !this.#isFitted) return;
    const [context, density] = [this.#context, this.#canvas.width / this.#frame.clientWidth];
    context.setTransform(density, 0, 0, density, 0, 0);
    context.globalAlpha = 1;
    context.fillStyle = "#fff";
    context.fillRect(0, 0, this.#canvas.width, this.#canvas.height);
    this.#drawLinks(density);
    given.dots ? this.#drawDots(this.#shown, density) : this.#drawDiscs(this.#shown.scene);
    this.#drawNames(this.#shown.scene);
    byId("explorer").ariaBusy = "false";
    if (!given.axes) return;
    const [across, up] = [d3.axisTop(this.#view[0]).ticks(5), d3.axisRight(this.#view[1]).ticks(5)];
    if (given.isGlobe) {
      across.tickFormat((east) => degrees(Number(east) - 360 * Math.round(Number(east) / 360), "WE"));
      up.tickValues(this.#view[1].ticks(5).filter((north) => Math.abs(north) <= 90));
      up.tickFormat((north) => degrees(Number(north), "SN"));
    }
    d3.select("#across").attr("transform", `translate(0 ${this.#frame.clientHeight})`);
    across(d3.select("#across"));
    up(d3.select("#up"));
  }

  /** @param {number} density */
  #drawLinks(density) {
    const { links } = this.dots;
    const strength = Math.min(0.3, Math.max(0.06, 1500 / links.length));
    Object.assign(this.#context, { strokeStyle: `rgb(70 80 95 / ${strength})`, lineWidth: 1 / density });
    this.#context.beginPath();
    for (let end = 0; end < links.length; end += 2) {
      this.#context.moveTo(...this.#place(links[end]));
      this.#context.lineTo(...this.#place(links[end + 1]));
    }
    this.#context.stroke();
  }

  /**
   * Straight into the pixels: as paths, so many circles would make zooming stutter.
   * @param {{colouring: Colouring, order: number[], nDimmed: number}} shown @param {number} density
   */
  #drawDots({ colouring, order, nDimmed }, density) {
    const { width, height } = this.#canvas;
    const image = this.#context.getImageData(0, 0, width, height);
    const room = (Math.sqrt(width * height) * d3.zoomTransform(this.#frame).k ** 0.7) / density;
    /** @param {number} count */
    const radiusFor = (count) => density * Math.min(5, Math.max(0.9, (0.15 * room) / Math.sqrt(count)));
    const [small, large] = [
      radiusFor(order.length),
      radiusFor(Math.sqrt(order.length * (order.length - nDimmed))),
    ];
    const colours = colouring.palette.map((colour) => d3.rgb(colour));
    const faint = colours.map((colour) => d3.rgb(d3.interpolateRgb(colour, "#eceff2")(0.7)));
    const [pixels, [across, up]] = [image.data, this.#quickView()];
    order.forEach((dot, turn) => {
      const x = density * across(this.dots.x[dot]);
      const y = density * up(this.dots.y[dot]);
      const { r, g, b } = (turn < nDimmed ? faint : colours)[colouring.codes[dot]];
      const radius = turn < nDimmed ? small : large;
      for (let row = Math.max(0, Math.floor(y - radius)); row < Math.min(height, y + radius); row++) {
        for (
          let column = Math.max(0, Math.floor(x - radius));
          column < Math.min(width, x + radius);
          column++
        ) {
          const cover =
            0.8 * Math.min(1, radius + 0.5 - Math.sqrt((column + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2));
          if (cover <= 0) continue;
          const at = 4 * (row * width + column);
          pixels[at] += cover * (r - pixels[at]);
          pixels[at + 1] += cover * (g - pixels[at + 1]);
          pixels[at + 2] += cover * (b - pixels[at + 2]);
        }
      }
    });
    this.#context.putImageData(image, 0, 0);
  }

  /** Without rows, a cluster is a disc whose area goes by its size. @param {Scene} scene */
  #drawDiscs({ clusters, open }) {
    const room =
      Math.min(this.#frame.clientWidth, this.#frame.clientHeight) * d3.zoomTransform(this.#frame).k;
    for (const cluster of clusters) {
      for (const { at, size } of cluster.parts) {
        if (!at) continue;
        Object.assign(this.#context, {
          fillStyle: cluster.colour,
          globalAlpha: open && open !== cluster ? 0.15 : 0.6,
        });
        this.#context.beginPath();
        this.#context.arc(
          this.#view[0](at[0]),
          this.#view[1](at[1]),
          3 + 0.2 * room * Math.sqrt(size / given.nRows),
          0,
          7,
        );
        this.#context.fill();
      }
    }
  }

  /** The largest first, and as many as fit without touching. @param {Scene} scene */
  #drawNames({ clusters, open }) {
    const [width, height] = [this.#frame.clientWidth, this.#frame.clientHeight];
    const inView = clusters.flatMap((cluster) => {
      if (!cluster.at || cluster.id < 0) return [];
      const [x, y, edge] = cluster.at.map((value, axis) => this.#view[Math.min(axis, 1)](value));
      return x >= 0 && x <= width && y >= 0 && y <= height ? [{ cluster, x, y, rise: y - edge }] : [];
    });
    const wanted = d3
      .sort(inView, ({ cluster }) => (cluster === open ? -Infinity : -cluster.size))
      .slice(0, MOST_NAMES);
    // A button stays while its name does. A new one would miss the click that ended a renaming.
    /** @type {HTMLElement[]} */
    const names = wanted.map(({ cluster }) =>
      Object.assign(document.getElementById(`name-${cluster.id}`) ?? make("button"), {
        id: `name-${cluster.id}`,
        tabIndex: -1, // The list beside the map has the same buttons.
        className: open && open !== cluster ? "faint" : "",
        textContent: cluster.name,
        style: `color: ${d3.rgb(cluster.colour).darker(1.7)}`,
        onclick: () => this.on.open(cluster.id),
      }),
    );
    for (const name of [...byId("names").querySelectorAll("button")])
      if (!names.includes(name)) name.remove();
    byId("names").append(...names.filter((name) => !name.isConnected));
    const sizes = names.map((name) => [name.offsetWidth, name.offsetHeight]);
    /** @type {number[][]} */
    const taken = [];
    for (const [place, { x, y, rise }] of wanted.entries()) {
      const [w, h] = sizes[place];
      const left = Math.max(0, Math.min(width - w, x - w / 2));
      /** @param {number} top */
      const isFree = (top) =>
        !taken.some(([l, t, r, b]) => left < r && left + w > l && top < b && top + h > t);
      // A small cluster would vanish under its name.
      const tops = [...(rise < 60 ? [y - rise - h - 2, y + rise + 2] : []), y - h / 2];
      const top = tops.map((top) => Math.max(0, Math.min(height - h, top))).find(isFree);
      if (top === undefined) {
        names[place].remove();
        continue;
      }
      taken.push([left, top, left + w, top + h]);
      Object.assign(names[place].style, {
        left: `${(100 * left) / width}%`,
        top: `${(100 * top) / height}%`,
      });
    }
  }
}
