// Which functions match the search, and how much of the profile passes through them.
import { Cost } from "./costs.js";

/**
 * A pattern that is no regular expression, such as "operator[", is plain text.
 * @param {string} text
 */
function compilePattern(text) {
  const flags = /[A-Z]/.test(text.replace(/\\./g, "")) ? "" : "i";
  try {
    return { pattern: new RegExp(text, flags), isPlain: false };
  } catch {
    return { pattern: new RegExp(text.replace(/[^\w\s]/g, "\\$&"), flags), isPlain: true };
  }
}

export class Search {
  /**
   * @param {import("./tree.js").Tree} tree
   * @param {string} text
   * @param {boolean} templates Template arguments are shown. Hidden ones match only on request.
   */
  constructor(tree, text, templates) {
    const { pattern, isPlain } = compilePattern(text);
    const inArguments = templates || text.includes("<");
    this.isPlain = isPlain;
    /** By function. */
    this.matches = Uint8Array.from(tree.profile.functions, ({ name, shortName }) =>
      Number(pattern.test(shortName) || (inArguments && pattern.test(name))),
    );
    /**
     * The matching nodes that have no match above them.
     * @type {number[]}
     */
    this.outermost = [];
    /** By node: whether its stack holds a match. */
    this.covered = new Uint8Array(tree.count);
    for (let node = 1; node < tree.count; node++) {
      if (!this.matches[tree.func[node]]) continue;
      this.outermost.push(node);
      this.covered.fill(1, node, tree.end[node]);
      node = tree.end[node] - 1;
    }
  }

  /** @param {import("./costs.js").Costs} costs */
  cost(costs) {
    const cost = new Cost();
    for (const node of this.outermost) costs.add(cost, node, costs.tree.end[node]);
    return cost;
  }
}
