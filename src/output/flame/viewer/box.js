// The boxes of the graph. Each stands for the nodes that one path of functions leads to, and works
// out its children only when asked, so the work follows what is on the screen.
import { Cost } from "./costs.js";
import { Mark } from "./profile.js";

/** @typedef {import("./costs.js").Costs} Costs */

/**
 * @typedef {object} Graph
 * @property {Costs} costs
 * @property {boolean} inverted
 * @property {number} callersOf Unless it is negative, the first row of an inverted graph is this
 *   function alone, with its total cost.
 * @property {boolean} before Widths are the costs before.
 */

export class Box {
  /** @param {Graph} graph @param {?Box} parent @param {number} func Negative in the root. */
  constructor(graph, parent, func) {
    this.graph = graph;
    this.parent = parent;
    this.func = func;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** @type {number[]} */
    this.nodes = [];
    /**
     * When inverted: for each of `nodes`, the node in the first row that it leads to.
     * @type {number[]}
     */
    this.origins = [];
    this.total = new Cost();
    /** Where the box starts, and how much of it has each mark, in the unit of its size. */
    this.start = 0;
    this.inlined = 0;
    this.guessed = 0;
    this.inferred = 0;
    /** @type {?Box[]} */
    this.knownChildren = null;
    /** @type {?{costs: Costs, share: number}} */
    this.knownShare = null;
  }

  /** @param {Graph} graph */
  static root(graph) {
    const root = new Box(graph, null, -1);
    root.nodes.push(0);
    root.total = graph.costs.whole;
    return root;
  }

  /** @param {Cost} cost */
  sizeOf(cost) {
    return this.graph.before ? cost.baseWeight : cost.weight;
  }

  get size() {
    return this.sizeOf(this.total);
  }

  /** Null when inverted, where every cost is a part of the first row's. */
  get self() {
    if (this.graph.inverted) return null;
    const cost = new Cost();
    for (const node of this.nodes) this.graph.costs.add(cost, node, node + 1);
    return cost;
  }

  /** The functions from the root down. */
  get path() {
    const path = [];
    for (let box = /** @type {Box} */ (this); box.parent; box = box.parent) path.push(box.func);
    return path.reverse();
  }

  /**
   * Adds what the node at one index of `nodes` stands for.
   * @param {Cost} cost
   * @param {number} index
   */
  addShare(cost, index, costs = this.graph.costs) {
    const { inverted, callersOf } = this.graph;
    const from = inverted ? this.origins[index] : this.nodes[index];
    costs.add(cost, from, inverted && callersOf < 0 ? from + 1 : costs.tree.end[from]);
  }

  /**
   * The share of the box that remains under a narrower filter.
   * @param {Costs} costs
   */
  shareIn(costs) {
    if (this.knownShare?.costs !== costs) {
      let cost = costs.whole;
      if (this.parent) {
        cost = new Cost();
        for (let index = 0; index < this.nodes.length; index++) this.addShare(cost, index, costs);
      }
      this.knownShare = { costs, share: this.sizeOf(cost) / this.size };
    }
    return this.knownShare.share;
  }

  /** @param {number} node @param {number} origin */
  include(node, origin) {
    const { tree } = this.graph.costs;
    if (this.graph.inverted) this.origins.push(origin);
    const sizeBefore = this.size;
    this.addShare(this.total, this.nodes.push(node) - 1);
    const marks = tree.profile.sites.marks[tree.site[node]];
    if (marks & Mark.INLINED) this.inlined += this.size - sizeBefore;
    if (marks & Mark.GUESSED) this.guessed += this.size - sizeBefore;
    if (marks & Mark.INFERRED) this.inferred += this.size - sizeBefore;
  }

  /** @param {(node: number, origin: number) => void} visit */
  visitNextNodes(visit) {
    const { costs, inverted, callersOf } = this.graph;
    const { count, end, parent, func } = costs.tree;
    if (!inverted) {
      for (const node of this.nodes) {
        for (let child = node + 1; child < end[node]; child = end[child]) {
          if (costs.has(child, end[child])) visit(child, child);
        }
      }
    } else if (this.parent) {
      this.nodes.forEach((node, index) => {
        if (parent[node] > 0) visit(parent[node], this.origins[index]);
      });
    } else if (callersOf >= 0) {
      // A stack counts once, at its outermost call.
      for (let node = 1; node < count; node = func[node] === callersOf ? end[node] : node + 1) {
        if (func[node] === callersOf && costs.has(node, end[node])) visit(node, node);
      }
    } else {
      for (let node = 1; node < count; node++) if (costs.has(node, node + 1)) visit(node, node);
    }
  }

  /**
   * The widest first.
   * @returns {Box[]}
   */
  get children() {
    if (this.knownChildren) return this.knownChildren;
    /** @type {Map<number, Box>} */
    const byFunction = new Map();
    const { func } = this.graph.costs.tree;
    this.visitNextNodes((node, origin) => {
      let child = byFunction.get(func[node]);
      if (!child) byFunction.set(func[node], (child = new Box(this.graph, this, func[node])));
      child.include(node, origin);
    });
    const children = [...byFunction.values()].filter((child) => child.size > 0);
    children.sort((left, right) => right.size - left.size || left.func - right.func);
    let start = this.start;
    for (const child of children) {
      child.start = start;
      start += child.size;
    }
    return (this.knownChildren = children);
  }

  /**
   * Follows a path as far as it exists.
   * @param {number[]} path
   */
  descend(path) {
    let box = /** @type {Box} */ (this);
    for (const func of path) {
      const child = box.children.find((candidate) => candidate.func === func);
      if (!child) break;
      box = child;
    }
    return box;
  }
}
