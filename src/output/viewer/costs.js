// What the nodes of a tree cost once the filters are applied.
import { Side } from "./profile.js";

/** @typedef {import("./tree.js").Tree} Tree */

/** The base is the cost before, in a comparison; otherwise it is zero. */
export class Cost {
  constructor() {
    this.weight = 0;
    this.samples = 0;
    this.baseWeight = 0;
    this.baseSamples = 0;
  }

  get change() {
    return this.weight - this.baseWeight;
  }

  get isZero() {
    return this.samples + this.baseSamples === 0;
  }

  /**
   * As in profile/comparison.c.
   * @param {number} sigmas
   */
  isSignificant(sigmas) {
    const variance =
      (this.samples ? this.weight ** 2 / this.samples : 0) +
      (this.baseSamples ? this.baseWeight ** 2 / this.baseSamples : 0);
    return Math.abs(this.change) > sigmas * Math.sqrt(variance);
  }
}

/**
 * @typedef {object} Filter
 * @property {number} event
 * @property {Uint8Array} threads Which to keep.
 * @property {?[number, number]} range In ticks; the end is left out.
 */

/** Running sums over the nodes, so that a subtree costs one subtraction. */
class Sums {
  /** @param {Tree} tree @param {Filter} filter */
  constructor(tree, filter) {
    const { rows, moments } = tree.profile;
    let { weight: rowWeight, samples: rowSamples } = rows;
    if (filter.range) {
      const [from, to] = filter.range;
      rowWeight = new Float64Array(rows.count);
      rowSamples = new Float64Array(rows.count);
      for (let moment = 0; moment < moments.count; moment++) {
        if (moments.tick[moment] < from || moments.tick[moment] >= to) continue;
        rowWeight[moments.row[moment]] += moments.weight[moment];
        rowSamples[moments.row[moment]]++;
      }
    }
    const weight = new Float64Array(tree.count + 1);
    const samples = new Float64Array(tree.count + 1);
    for (let row = 0; row < rows.count; row++) {
      if (rows.event[row] !== filter.event || !filter.threads[rows.thread[row]]) continue;
      weight[tree.rowNode[row] + 1] += rowWeight[row];
      samples[tree.rowNode[row] + 1] += rowSamples[row];
    }
    for (let node = 0; node < tree.count; node++) {
      weight[node + 1] += weight[node];
      samples[node + 1] += samples[node];
    }
    this.weight = weight;
    this.samples = samples;
  }
}

export class Costs {
  /** @param {Tree} tree @param {Filter} filter */
  constructor(tree, filter) {
    const { isComparison, text } = tree.profile;
    this.tree = tree;
    this.shown = new Sums(tree, filter);
    this.base = isComparison ? new Sums(tree, { ...filter, event: Side.BEFORE }) : null;
    const before = this.base?.weight[tree.count];
    this.baseScale = text.normalized && before ? this.shown.weight[tree.count] / before : 1;
    this.whole = new Cost();
    this.add(this.whole, 0, tree.count);
  }

  /**
   * Adds the self costs of a run of nodes.
   * @param {Cost} cost
   * @param {number} from
   * @param {number} to
   */
  add(cost, from, to) {
    const { shown, base } = this;
    cost.weight += shown.weight[to] - shown.weight[from];
    cost.samples += shown.samples[to] - shown.samples[from];
    if (!base) return;
    cost.baseWeight += (base.weight[to] - base.weight[from]) * this.baseScale;
    cost.baseSamples += base.samples[to] - base.samples[from];
  }

  /**
   * Whether a run of nodes has samples.
   * @param {number} from
   * @param {number} to
   */
  has(from, to) {
    const { shown, base } = this;
    if (shown.samples[to] > shown.samples[from]) return true;
    return base !== null && base.samples[to] > base.samples[from];
  }

  /**
   * Adds nodes up by group. A stack counts once towards a total, however often it passes through.
   * @param {(node: number) => number} groupOf Below `limit`, or negative to leave the node out.
   * @param {number} limit
   * @returns {Group[]}
   */
  group(groupOf, limit) {
    const { count, end } = this.tree;
    /** @type {Group[]} */
    const groups = [];
    const places = new Int32Array(limit).fill(-1);
    const countedUntil = new Int32Array(limit);
    for (let node = 1; node < count; node++) {
      if (!this.has(node, end[node])) {
        node = end[node] - 1;
        continue;
      }
      const key = groupOf(node);
      if (key < 0) continue;
      if (places[key] < 0) places[key] = groups.push({ key, self: new Cost(), total: new Cost() }) - 1;
      const group = groups[places[key]];
      this.add(group.self, node, node + 1);
      if (node < countedUntil[key]) continue;
      countedUntil[key] = end[node];
      this.add(group.total, node, end[node]);
    }
    return groups;
  }
}

/** @typedef {{key: number, self: Cost, total: Cost}} Group */
