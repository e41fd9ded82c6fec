// The boxes that match the search, however narrow, and the place that `n` has reached among them.

/** @typedef {import("./box.js").Box} Box */
/** @typedef {import("./search.js").Search} Search */

/** Nobody steps through more, and finding all can take seconds. */
const MOST_MATCHES = 2000;

/** @param {Box} box @param {Search} search */
function leadsToMatch({ nodes, graph, parent }, { covered, matchesBefore }) {
  const tree = graph.costs.tree;
  if (graph.inverted) return !parent || nodes.some((node) => covered[tree.parent[node]]);
  return nodes.some((node) => matchesBefore[tree.end[node]] > matchesBefore[node + 1]);
}

export class Matches {
  /** @param {Box} scope The box that was zoomed into. @param {Search} search */
  constructor(scope, search) {
    this.scope = scope;
    this.search = search;
    /** @type {Box[]} Row by row. */
    this.boxes = [];
    this.index = -1;
    /** The zoom that the last step left. */
    this.focus = scope;
    const waiting = [scope];
    for (let box; this.boxes.length < MOST_MATCHES && (box = waiting.pop()); ) {
      if (search.matches[box.func]) this.boxes.push(box);
      if (!leadsToMatch(box, search)) continue;
      for (let i = box.children.length; i-- > 0; ) waiting.push(box.children[i]);
    }
    this.isComplete = !waiting.length;
    this.boxes.sort((left, right) => left.depth - right.depth || left.start - right.start);
  }

  /**
   * Moves to the next match, and to the widest zoom at which it takes a share of the width.
   * @param {1 | -1} direction @param {number} leastShare
   * @returns {?Box}
   */
  step(direction, leastShare) {
    const { length } = this.boxes;
    if (!length) return null;
    this.index = ((this.index < 0 && direction < 0 ? 0 : this.index) + direction + length) % length;
    const match = this.boxes[this.index];
    this.focus = match;
    while (this.focus !== this.scope && this.focus.parent) {
      if (match.size < leastShare * this.focus.parent.size) break;
      this.focus = this.focus.parent;
    }
    return match;
  }

  get counter() {
    if (this.index < 0) return "";
    return `${this.index + 1} of ${this.boxes.length}${this.isComplete ? "" : " and more"}`;
  }
}
