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
    /** @type {number[]} Each run's weight, when a side has several; the above are their means. */
    this.runs = [];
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
export function rowsWithin(profile, range) {
  const { count, row } = profile.moments;
  const weights = new Float64Array(profile.rows.count);
  const samples = new Float64Array(profile.rows.count);
  for (let moment = 0; moment < count; moment++) {
    const weight = profile.weightWithin(moment, range);
    if (!weight) continue;
    weights[row[moment]] += weight;
    samples[row[moment]]++;
  }
  return { weight: weights, samples };
}

/** In arrays, a cost is four numbers in the order of the fields of Cost, and then its runs. */
const FIRST_RUN = 4;

/** @param {Float64Array} numbers @param {number} at @param {number} stride */
function costAt(numbers, at, stride) {
  const cost = new Cost();
  cost.weight = numbers[at];
  cost.samples = numbers[at + 1];
  cost.baseWeight = numbers[at + 2];
  cost.baseSamples = numbers[at + 3];
  for (let i = FIRST_RUN; i < stride; i++) cost.runs.push(numbers[at + i]);
  return cost;
}

/** @param {import("./profile.js").ProfileText} text @param {number} side */
function runsOn({ runs }, side) {
  return runs.filter((run) => run.side === side).length || 1;
}

/**
 * Running sums over the leaves in their order, so that a subtree costs one subtraction.
 * @param {Tree} tree
 * @param {Filter} filter
 */
function runningSums({ profile, leavesBefore, rowNode, count }, filter) {
  const { event, threads, range, nodes } = filter;
  const { rows, text } = profile;
  const stride = FIRST_RUN + text.runs.length;
  const shares = text.runs.map(({ side }) => 1 / runsOn(text, side));
  const { weight, samples } = range ? rowsWithin(profile, range) : rows;
  const sums = new Float64Array((leavesBefore[count] + 1) * stride);
  for (let row = 0; row < rows.count; row++) {
    const isBase = profile.isComparison && rows.event[row] === Side.BEFORE;
    if ((rows.event[row] !== event && !isBase) || !threads[rows.thread[row]]) continue;
    if (nodes && !nodes[rowNode[row]]) continue;
    const at = (leavesBefore[rowNode[row]] + 1) * stride;
    const { run } = text.threads[rows.thread[row]];
    const scaled = weight[row] * (text.runs[run]?.scale ?? 1);
    sums[at + (isBase ? 2 : 0)] += scaled * (shares[run] ?? 1);
    sums[at + (isBase ? 3 : 1)] += samples[row];
    if (shares.length) sums[at + FIRST_RUN + run] += scaled;
  }
  for (let at = stride; at < sums.length; at++) sums[at] += sums[at - stride];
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
    const { text } = tree.profile;
    const stride = (this.stride = FIRST_RUN + text.runs.length);
    this.runCounts = [runsOn(text, Side.BEFORE), runsOn(text, Side.AFTER)];
    this.sums = runningSums(tree, filter);
    const { weight, baseWeight } = costAt(this.sums, this.sums.length - stride, stride);
    const isScaled = tree.profile.text.normalized && baseWeight > 0;
    this.baseScale = baseScale ?? (isScaled ? weight / baseWeight : 1);
    for (let at = 2; isScaled && at < this.sums.length; at += stride) {
      this.sums[at] = Math.round(this.sums[at] * this.baseScale);
    }
    this.whole = costAt(this.sums, this.sums.length - stride, stride);
  }

  /**
   * Whether noise would hardly explain a change, as analysis/comparison.c decides it.
   * @param {Cost} cost
   */
  isSignificant(cost) {
    const after = cost.samples ? cost : this.whole;
    const before = cost.baseSamples ? cost : this.whole;
    const { events, noiseSigmas, spreadFactor } = this.tree.profile.text;
    const [baseRuns, runs] = this.runCounts;
    const period = Math.min(after.weight / after.samples, events[Side.AFTER].uncertainty / runs);
    const basePeriod = Math.min(
      before.baseWeight / before.baseSamples,
      (events[Side.BEFORE].uncertainty * this.baseScale) / baseRuns,
    );
    // A filter can leave one side without any sample to tell its period.
    const periods = (period || basePeriod) * (basePeriod || period);
    const variance = (cost.samples + cost.baseSamples) * periods;
    const noise = Math.max(noiseSigmas * Math.sqrt(variance), spreadFactor * this.spreadOf(cost));
    return Math.abs(cost.change) > noise;
  }

  /**
   * The standard error of a change, going by how the runs differ.
   * @param {Cost} cost
   */
  spreadOf({ runs, weight, baseWeight }) {
    if (!runs.length) return 0;
    const [before, after] = this.runCounts;
    let squares = 0;
    runs.forEach((run, index) => {
      squares += (index < before ? run * this.baseScale - baseWeight : run - weight) ** 2;
    });
    return Math.sqrt((squares / (runs.length - 2)) * (1 / before + 1 / after));
  }

  /**
   * Adds the self costs of a run of nodes.
   * @param {Cost} cost @param {number} from @param {number} to
   */
  add(cost, from, to) {
    const { sums, leavesBefore, stride } = this;
    const first = leavesBefore[from] * stride;
    const last = leavesBefore[to] * stride;
    cost.weight += sums[last] - sums[first];
    cost.samples += sums[last + 1] - sums[first + 1];
    cost.baseWeight += sums[last + 2] - sums[first + 2];
    cost.baseSamples += sums[last + 3] - sums[first + 3];
    for (let i = FIRST_RUN; i < stride; i++) {
      cost.runs[i - FIRST_RUN] = (cost.runs[i - FIRST_RUN] ?? 0) + sums[last + i] - sums[first + i];
    }
  }

  /**
   * Whether a run of nodes has samples.
   * @param {number} from @param {number} to
   */
  has(from, to) {
    const { sums, leavesBefore, stride } = this;
    const first = leavesBefore[from] * stride;
    const last = leavesBefore[to] * stride;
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
    const { sums, leavesBefore, stride } = this;
    const { end } = this.tree;
    const selves = new Float64Array(limit * stride);
    const totals = new Float64Array(limit * stride);
    /** @param {Float64Array} into @param {number} key @param {number} from @param {number} to */
    const add = (into, key, from, to) => {
      for (let i = 0; i < stride; i++) {
        into[key * stride + i] += sums[to * stride + i] - sums[from * stride + i];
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
      const total = costAt(totals, key * stride, stride);
      if (!total.isZero) groups.push({ key, self: costAt(selves, key * stride, stride), total });
    }
    return groups;
  }
}

/** @typedef {{key: number, self: Cost, total: Cost}} Group */
