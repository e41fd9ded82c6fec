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
}

/**
 * @typedef {object} Filter
 * @property {number} event
 * @property {Uint8Array} threads Which to keep.
 * @property {?[number, number]} range In ticks; the end is left out.
 * @property {Uint8Array} [nodes] Keeps only the stacks that end in these.
 */

/** @param {import("./profile.js").Profile} profile @param {[number, number]} range */
export function rowsWithin({ rows, moments: { count, tick, row, weight } }, [from, to]) {
  const weights = new Float64Array(rows.count);
  const samples = new Float64Array(rows.count);
  for (let moment = 0; moment < count; moment++) {
    if (tick[moment] < from || tick[moment] >= to) continue;
    weights[row[moment]] += weight[moment];
    samples[row[moment]]++;
  }
  return { weight: weights, samples };
}

/** In arrays, a cost is four numbers, in the order of the fields of Cost. */
const STRIDE = 4;

/** @param {Float64Array} numbers @param {number} at */
function costAt(numbers, at) {
  const cost = new Cost();
  cost.weight = numbers[at];
  cost.samples = numbers[at + 1];
  cost.baseWeight = numbers[at + 2];
  cost.baseSamples = numbers[at + 3];
  return cost;
}

/**
 * Running sums over the leaves in their order, so that a subtree costs one subtraction.
 * @param {Tree} tree
 * @param {Filter} filter
 */
function runningSums({ profile, leavesBefore, rowNode, count }, filter) {
  const { event, threads, range, nodes } = filter;
  const { rows } = profile;
  const { weight, samples } = range ? rowsWithin(profile, range) : rows;
  const sums = new Float64Array((leavesBefore[count] + 1) * STRIDE);
  for (let row = 0; row < rows.count; row++) {
    const isBase = profile.isComparison && rows.event[row] === Side.BEFORE;
    if ((rows.event[row] !== event && !isBase) || !threads[rows.thread[row]]) continue;
    if (nodes && !nodes[rowNode[row]]) continue;
    const at = (leavesBefore[rowNode[row]] + 1) * STRIDE + (isBase ? 2 : 0);
    sums[at] += weight[row];
    sums[at + 1] += samples[row];
  }
  for (let at = STRIDE; at < sums.length; at++) sums[at] += sums[at - STRIDE];
  return sums;
}

export class Costs {
  /**
   * @param {Tree} tree
   * @param {Filter} filter
   * @param {number} [baseScale] By default, what the comparison asks for.
   */
  constructor(tree, filter, baseScale) {
    this.tree = tree;
    this.leavesBefore = tree.leavesBefore;
    this.sums = runningSums(tree, filter);
    const { weight, baseWeight } = costAt(this.sums, this.sums.length - STRIDE);
    const isScaled = tree.profile.text.normalized && baseWeight > 0;
    this.baseScale = baseScale ?? (isScaled ? weight / baseWeight : 1);
    for (let at = 2; isScaled && at < this.sums.length; at += STRIDE) {
      this.sums[at] = Math.round(this.sums[at] * this.baseScale);
    }
    this.whole = costAt(this.sums, this.sums.length - STRIDE);
  }

  /**
   * Whether sampling alone would hardly explain a change, as analysis/comparison.c decides it.
   * @param {Cost} cost
   */
  isSignificant(cost) {
    const after = cost.samples ? cost : this.whole;
    const before = cost.baseSamples ? cost : this.whole;
    const period = after.weight / after.samples;
    const basePeriod = before.baseWeight / before.baseSamples;
    // A filter can leave one side without any sample to tell its period.
    const periods = (period || basePeriod) * (basePeriod || period);
    const variance = (cost.samples + cost.baseSamples) * periods;
    return Math.abs(cost.change) > this.tree.profile.text.noiseSigmas * Math.sqrt(variance);
  }

  /**
   * Adds the self costs of a run of nodes.
   * @param {Cost} cost @param {number} from @param {number} to
   */
  add(cost, from, to) {
    const { sums, leavesBefore } = this;
    const first = leavesBefore[from] * STRIDE;
    const last = leavesBefore[to] * STRIDE;
    cost.weight += sums[last] - sums[first];
    cost.samples += sums[last + 1] - sums[first + 1];
    cost.baseWeight += sums[last + 2] - sums[first + 2];
    cost.baseSamples += sums[last + 3] - sums[first + 3];
  }

  /**
   * Whether a run of nodes has samples.
   * @param {number} from @param {number} to
   */
  has(from, to) {
    const { sums, leavesBefore } = this;
    const first = leavesBefore[from] * STRIDE;
    const last = leavesBefore[to] * STRIDE;
    return sums[last + 1] > sums[first + 1] || sums[last + 3] > sums[first + 3];
  }

  /**
   * Adds nodes up by key. A stack counts once towards a total, however often it passes through.
   * @param {ArrayLike<number>} keys Below `limit`, or negative to leave the node out.
   * @param {number} limit
   * @param {?number[]} nodes Those that the keys are of, in order; null for all.
   * @returns {Group[]}
   */
  group(keys, limit, nodes) {
    const { sums, leavesBefore } = this;
    const { end } = this.tree;
    const selves = new Float64Array(limit * STRIDE);
    const totals = new Float64Array(limit * STRIDE);
    /** @param {Float64Array} into @param {number} key @param {number} from @param {number} to */
    const add = (into, key, from, to) => {
      for (let i = 0; i < STRIDE; i++) {
        into[key * STRIDE + i] += sums[to * STRIDE + i] - sums[from * STRIDE + i];
      }
    };
    const countedUntil = new Int32Array(limit);
    for (let index = 0; index < keys.length; index++) {
      const key = keys[index];
      const node = nodes ? nodes[index] : index;
      if (key < 0) continue;
      const leaf = leavesBefore[node];
      if (leavesBefore[node + 1] > leaf) add(selves, key, leaf, leaf + 1);
      if (node < countedUntil[key]) continue;
      countedUntil[key] = end[node];
      add(totals, key, leaf, leavesBefore[end[node]]);
    }
    const groups = [];
    for (let key = 0; key < limit; key++) {
      if (!countedUntil[key]) continue;
      const total = costAt(totals, key * STRIDE);
      if (!total.isZero) groups.push({ key, self: costAt(selves, key * STRIDE), total });
    }
    return groups;
  }
}

/** @typedef {{key: number, self: Cost, total: Cost}} Group */
