// The reader's names. As in `eigencut edit`, clusters that are given one name are merged.

class Edits {
  /** The page as it came, before the script changed it. */
  #original = /** @type {HTMLElement} */ (document.documentElement.cloneNode(true));
  /** A copy that was sent on brings its sender's edits, and keeps its reader's apart from them. */
  #brought = byId("explorer").dataset.edits ?? "[]";
  #key = `eigencut ${given.key} ${this.#brought}`;
  #groups = given.cuts.find((cut) => cut.isOwn)?.groups ?? [];
  /** @type {Map<number, string>} */
  names = new Map(JSON.parse(this.#brought));
  /** False where the browser has no storage for this page, as in a notebook. */
  areKept = true;

  constructor() {
    this.#read();
    this.#writeNames(document);
  }

  #read() {
    this.#withStorage(() => {
      this.names = new Map(JSON.parse(localStorage.getItem(this.#key) ?? this.#brought));
    });
  }

  /** @param {() => void} work */
  #withStorage(work) {
    try {
      work();
    } catch {
      this.areKept = false;
    }
  }

  /** @param {Group[]} groups @param {string | null} name Null brings back what they were. */
  set(groups, name) {
    if (this.areKept) this.#read(); // Another tab may have edited since.
    for (const { id } of groups) name === null ? this.names.delete(id) : this.names.set(id, name);
    this.#withStorage(() => localStorage.setItem(this.#key, JSON.stringify([...this.names])));
    this.#writeNames(document);
  }

  /** The tables follow the map. @param {ParentNode} page */
  #writeNames(page) {
    const first = new Map(this.#groups.map((group) => [group.id, group.name]));
    for (const element of page.querySelectorAll("[data-name]")) {
      const id = Number(element.getAttribute("data-name"));
      element.textContent = this.names.get(id) ?? first.get(id) ?? element.textContent;
    }
  }

  /** For each group of a cut, the cluster that it is shown in. @param {Cut} cut @returns {Cluster[]} */
  owners(cut) {
    /** @param {Group} group */
    const nameOf = (group) => (cut.isOwn ? this.names.get(group.id) : undefined);
    /** @param {Group} group */
    const keyOf = (group) => nameOf(group) ?? group.id;
    /** @param {Group[]} parts */
    const joined = (parts) => {
      const [lead] = d3.sort(parts, (part) => -part.size);
      return { ...lead, name: nameOf(lead) ?? lead.name, size: d3.sum(parts, (part) => part.size), parts };
    };
    const clusters = d3.rollup(cut.groups, joined, keyOf);
    return cut.groups.map((group) => /** @type {Cluster} */ (clusters.get(keyOf(group))));
  }

  downloadNames() {
    downloadTable("names.csv", [["cluster", "name"], ...d3.sort(this.names, ([id]) => id)]);
  }

  downloadPage() {
    this.#original.querySelector("#explorer")?.setAttribute("data-edits", JSON.stringify([...this.names]));
    this.#original.querySelector("base")?.remove();
    this.#writeNames(this.#original);
    download("report.html", "text/html", `<!doctype html>\n${this.#original.outerHTML}`);
  }
}
