// The call tree, one node for each path of source lines.

/** @typedef {import("./profile.js").Profile} Profile */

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
  }

  /**
   * A tree in which the nodes of some sites have passed their samples and children to their parents.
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
