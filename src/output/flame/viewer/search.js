// Which functions match the search, and which stacks pass through them.

/**
 * A search is text, unless it stands between slashes.
 * @param {string} search
 */
export function isPattern(search) {
  return /^\/.*\/$/.test(search);
}

/**
 * Null for a pattern that is no regular expression. A capital makes case matter.
 * @param {string} search
 */
function compile(search) {
  const source = isPattern(search) ? search.slice(1, -1) : search.replace(/[^\w\s]/g, "\\$&");
  try {
    return new RegExp(source, /[A-Z]/.test(source.replace(/\\./g, "")) ? "" : "i");
  } catch {
    return null;
  }
}

export class Search {
  /**
   * @param {import("./tree.js").Tree} tree
   * @param {string} text
   * @param {boolean} templates Template arguments are shown. Hidden ones match only on request.
   */
  constructor(tree, text, templates) {
    const pattern = compile(text);
    const inArguments = templates || text.includes("<");
    this.isValid = pattern !== null;
    /** By function. */
    this.matches = Uint8Array.from(tree.profile.functions, ({ name, shortName }) =>
      Number(Boolean(pattern?.test(shortName) || (inArguments && pattern?.test(name)))),
    );
    /** By node: whether its stack holds a match. */
    this.covered = new Uint8Array(tree.count);
    for (let node = 1; node < tree.count; node++) {
      if (!this.matches[tree.func[node]]) continue;
      this.covered.fill(1, node, tree.end[node]);
      node = tree.end[node] - 1;
    }
    this.tree = tree;
    /** @type {?Int32Array} */
    this.counts = null;
  }

  /** For each node, and for the end: how many earlier nodes match. */
  get matchesBefore() {
    if (this.counts) return this.counts;
    const { count, func } = this.tree;
    const counts = new Int32Array(count + 1);
    for (let node = 1; node < count; node++) {
      counts[node + 1] = counts[node] + this.matches[func[node]];
    }
    return (this.counts = counts);
  }
}
