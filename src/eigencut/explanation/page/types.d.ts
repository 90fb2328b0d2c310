/** A JSON array, zipped, in base 64. */
type Packed = string;
type Point = [number, number];

/** What `explorer.py` and `held_rows.py` give the page. */
interface Payload {
  /** Names the edits in the browser's storage. */
  key: string;
  unit: "row" | "node";
  nRows: number;
  isEditable: boolean;
  /** The column that keywords came from. */
  text: string | null;
  outcome: string | null;
  /** The columns across and up, where the dots are at their values. */
  axes: [string, string] | null;
  /** The length of a unit across, in units up; null to fill the frame. */
  aspect: number | null;
  /** Whether the axes are degrees east and north. */
  isGlobe: boolean;
  cuts: Cut[];
  /** Null in a page without rows. */
  dots: {
    x: Packed;
    y: Packed;
    steps: Packed;
    ranks: Packed;
    confidence: Packed | null;
    links: Packed | null;
  } | null;
  columns: { name: string; kind: Column["kind"]; texts?: Packed; numbers?: Packed }[];
}

/** One labelling of the rows: a level, or another number of clusters. */
interface Cut {
  title: string;
  isLevel: boolean;
  /** Whether these are the clusters that the tables describe. */
  isOwn: boolean;
  /** Each dot's place in `groups`. */
  codes: Packed | null;
  groups: Group[];
}

interface Group {
  /** -1 for the outliers. */
  id: number;
  name: string;
  size: number;
  colour: string;
  /** Its middle, and with rows how far up it reaches. */
  at?: number[];
  keywords?: string[];
  traits?: string[];
  /** The columns of its traits. */
  telling?: string[];
  nearest?: number[];
  verdict?: string | null;
  stability?: number | null;
  outcome?: string | null;
  trend?: string;
  change?: string | null;
}

/** A cluster as the reader sees it: one group, or several that were merged, under the largest. */
interface Cluster extends Group {
  parts: Group[];
}

interface Column {
  name: string;
  kind: "id" | "text" | "category" | "number" | "date";
  texts: string[] | null;
  numbers: (number | null)[] | null;
}

/** The rows on the map. A dot is a place in these arrays. */
interface Dots {
  x: number[];
  y: number[];
  /** Positions in the user's data. */
  rows: number[];
  /** Lower for a more typical member. */
  ranks: number[];
  confidence: number[] | null;
  /** Both ends of each link in turn. */
  links: number[];
  columns: Column[];
}

/** Each dot's place in a palette, and the key to it. */
interface Colouring {
  codes: ArrayLike<number>;
  palette: string[];
  /** For categories: the name of each code. */
  names?: string[];
  /** For numbers: the words at both ends of the ramp. */
  ends?: [string, string];
}

/** What the reader is looking at. */
interface State {
  cut: Cut;
  /** The id of the open cluster. */
  open: number | null;
  query: string;
  /** Dots that were circled, clicked, or chosen in the key. */
  picked: { title: string; has: (dot: number) => boolean } | null;
  colour: string;
  order: "typical" | "doubtful";
  page: number;
}

/** What follows from the state. */
interface Scene {
  clusters: Cluster[];
  /** For each group of the cut, the cluster that it is shown in. */
  owners: Cluster[];
  codes: number[];
  /** The dots that pass every filter, or null if there is no filter. */
  chosen: number[] | null;
  open: Cluster | undefined;
}
