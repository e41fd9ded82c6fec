// The call tree, one node for each path of source lines.

/** @typedef {import("./profile.js").Profile} Profile */

/** @param {number} count @param {Int32Array} rowNode */
function countLeaves(count, rowNode) {
  const leaves = new Int32Array(count + 1);
  for (let row = 0; row < rowNode.length; row++) leaves[rowNode[row] + 1] = 1;
  for (let node = 0; node < count; node++) leaves[node + 1] += leaves[node];
  return leaves;
}

/** Node 0 is the root, and the subtree of a node is the run from it up to `end[node]`. */
export class Tree {
  /**
   * @param {Profile} profile
   * @param {Int32Array} site
   * @param {Int32Array} parent
   * @param {Int32Array} rowNode The innermost node of each row.
   */
  constructor(profile, site, parent, rowNode) {
    const count = site.length;
    const end = new Int32Array(count);
    const func = new Int32Array(count).fill(-1);
    end[0] = count;
    for (let node = count - 1; node > 0; node--) {
      func[node] = profile.sites.func[site[node]];
      if (end[node] === 0) end[node] = node + 1;
      if (end[parent[node]] === 0) end[parent[node]] = end[node];
    }
    this.profile = profile;
    this.count = count;
    this.site = site;
    this.parent = parent;
    this.rowNode = rowNode;
    this.end = end;
    this.func = func;
    /** For each node, and for the end: how many earlier nodes are the innermost of some row. */
    this.leavesBefore = countLeaves(count, rowNode);
  }

  /**
   * A tree in which the nodes of some sites have left their samples and children to their parents.
   * @param {Uint8Array} hidden By site.
   */
  without(hidden) {
    const site = new Int32Array(this.count).fill(-1);
    const parent = new Int32Array(this.count).fill(-1);
    const places = new Int32Array(this.count);
    let count = 1;
    for (let node = 1; node < this.count; node++) {
      const above = places[this.parent[node]];
      if (hidden[this.site[node]]) {
        places[node] = above;
      } else {
        site[count] = this.site[node];
        parent[count] = above;
        places[node] = count++;
      }
    }
    const rowNode = this.rowNode.map((node) => places[node]);
    return new Tree(this.profile, site.subarray(0, count), parent.subarray(0, count), rowNode);
  }
}
