// Cost over time, and the choice of a range.
import { byId, onDrag, prepareCanvas } from "./dom.js";
import { formatCost } from "./format.js";
import { NANOSECONDS_PER_TICK, TICKS_PER_SECOND, Wait } from "./profile.js";
import { Memo } from "./view.js";

/** @typedef {import("./view.js").View} View */

const AXIS_HEIGHT = 15;
const SHORTEST_DRAG = 3;
const Standing = { FILTERED: 0, KEPT: 1, MATCHED: 2 };

/** Weights in equal stretches of time. A wait costs the same however many it covers. */
class Bins {
  /** @param {number} count */
  constructor(count) {
    this.weights = new Float64Array(count);
    /** Where the weight that waits add to each whole bin changes. */
    this.steps = new Float64Array(count + 1);
  }

  /** @param {number} from In bins, with a fraction. @param {number} to @param {number} weight */
  add(from, to, weight) {
    const [first, last] = [Math.floor(from), Math.floor(to)];
    if (first === last) {
      this.weights[last] += weight;
      return;
    }
    const each = weight / (to - from);
    this.weights[first] += each * (first + 1 - from);
    this.weights[last] += each * (to - last);
    this.steps[first + 1] += each;
    this.steps[last] -= each;
  }

  /** @param {Float64Array} [below] What they are stacked on. */
  heights(below) {
    let level = 0;
    return this.weights.map((weight, bin) => {
      level += this.steps[bin];
      return weight + Math.round(level) + (below?.[bin] ?? 0);
    });
  }
}

/**
 * The weight in each stretch of time: running, that and preempted, all, and what matches the search.
 * @param {View} view
 * @param {number} count
 */
function binMoments({ profile, event, threads, tree, search }, count) {
  const { rows, moments } = profile;
  const { tick, row, weight } = moments;
  const standings = new Uint8Array(rows.count);
  for (let index = 0; index < rows.count; index++) {
    if (rows.event[index] !== event || !threads[rows.thread[index]]) continue;
    standings[index] = search?.covered[tree.rowNode[index]] ? Standing.MATCHED : Standing.KEPT;
  }
  const byWait = [new Bins(count), new Bins(count), new Bins(count)];
  const matched = new Bins(count);
  const scale = count / (moments.lastTick + 1);
  for (let moment = 0; moment < tick.length; moment++) {
    const index = row[moment];
    if (standings[index] === Standing.FILTERED) continue;
    const to = tick[moment] * scale;
    const length = rows.spans[index] && (weight[moment] / NANOSECONDS_PER_TICK) * scale;
    const from = Math.max(0, to - length);
    byWait[Math.min(rows.wait[index], byWait.length - 1)].add(from, to, weight[moment]);
    if (standings[index] === Standing.MATCHED) matched.add(from, to, weight[moment]);
  }
  const running = byWait[Wait.NONE].heights();
  const runnable = byWait[Wait.PREEMPTED].heights(running);
  const all = byWait[Wait.PREEMPTED + 1].heights(runnable);
  return { running, runnable, all, matched: matched.heights(), peak: Math.max(...all) };
}

/** @param {number} ticks */
function formatTicks(ticks) {
  return formatCost(ticks * NANOSECONDS_PER_TICK, true);
}

export class Timeline {
  /** @param {View} view @param {import("./state.js").Change} change */
  constructor(view, change) {
    this.view = view;
    this.change = change;
    this.memo = new Memo();
    this.span = view.profile.moments.lastTick + 1;
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("timeline"));
    byId("timeline-strip").hidden = this.span === 1;
    byId("clear-range").onclick = () => change({ range: "" });
    this.canvas.onkeydown = (event) => this.press(event);
    onDrag(this.canvas, (start) => (event, done) => {
      const [from, to] = [start, event].map(
        ({ clientX }) => (clientX / this.canvas.clientWidth) * this.span,
      );
      if (Math.abs(event.clientX - start.clientX) >= SHORTEST_DRAG) this.select(from, to, !done);
      else if (done) change({ range: "" });
    });
    new ResizeObserver(() => this.show(this.view)).observe(this.canvas);
  }

  /** @param {number} one @param {number} other @param {boolean} passing */
  select(one, other, passing) {
    const from = Math.max(0, Math.floor(Math.min(one, other)));
    const to = Math.min(this.span, Math.ceil(Math.max(one, other)));
    const seconds = [from, to].map((ticks) => (ticks / TICKS_PER_SECOND).toFixed(6));
    const range = to - from < this.span ? seconds.join("-") : "";
    this.change({ range }, { gesture: "range", passing });
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const [from, to] = this.view.range ?? [0, this.span];
    const quarter = (to - from) / 4;
    const [back, forth] = [Math.min(quarter, from), Math.min(quarter, this.span - to)];
    /** @type {Record<string, [number, number]>} */
    const ranges = {
      ArrowLeft: [from - back, to - back],
      ArrowRight: [from + forth, to + forth],
      "+": [from + quarter, to - quarter],
      "-": [from - 2 * quarter, to + 2 * quarter],
    };
    if (!ranges[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    this.select(...ranges[event.key], false);
  }

  /** @param {View} view */
  show(view) {
    this.view = view;
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width) return;
    const context = prepareCanvas(this.canvas, width, height);
    this.drawBars(context, width, height - AXIS_HEIGHT);
    this.drawAxis(context, width, height - AXIS_HEIGHT);
    byId("clear-range").hidden = !view.range;
    if (!view.range) return;
    byId("clear-range").textContent = `${view.range.map(formatTicks).join(" – ")} ✕`;
    const [left, right] = view.range.map((ticks) => Math.round((ticks / this.span) * width));
    context.fillStyle = view.palette.veil;
    context.fillRect(0, 0, left, height - AXIS_HEIGHT);
    context.fillRect(right, 0, width - right, height - AXIS_HEIGHT);
    context.strokeStyle = view.palette.accent;
    context.strokeRect(left + 0.5, 0.5, Math.max(right - left - 1, 1), height - AXIS_HEIGHT);
  }

  /** @param {CanvasRenderingContext2D} context @param {number} width @param {number} height */
  drawBars(context, width, height) {
    const { view } = this;
    // Bins of only a few samples would show the sampling rate, not the program.
    const least = view.palette.hasWaits ? 100 : 20;
    const count = Math.ceil(Math.min(width / 3, Math.max(least, view.profile.moments.count / 10)));
    const needs = [count, view.event, view.threads, view.search];
    const { running, runnable, all, matched, peak } = this.memo.get("bins", needs, () =>
      binMoments(view, count),
    );
    /** @param {Float64Array} bins @param {string} colour */
    const draw = (bins, colour) => {
      context.fillStyle = colour;
      bins.forEach((weight, bin) => {
        const [left, right] = [bin, bin + 1].map((edge) => Math.round((edge * width) / count));
        const size = weight > 0 ? Math.max(1, (weight / peak) * (height - 4)) : 0;
        context.fillRect(left, height - size, right - left, size);
      });
    };
    const { palette, search } = view;
    draw(all, search ? palette.neutral : palette.blocked);
    if (!search) draw(runnable, palette.preempted);
    draw(search ? matched : running, search ? palette.match : palette.activity);
  }

  /** @param {CanvasRenderingContext2D} context @param {number} width @param {number} top */
  drawAxis(context, width, top) {
    const least = Math.max(1, (this.span * 90) / width);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    context.fillStyle = this.view.palette.faint;
    for (let ticks = 0; ticks < this.span; ticks += step) {
      const x = Math.round((ticks / this.span) * width);
      context.fillRect(x, top, 1, 5);
      if (x + 50 < width) context.fillText(formatTicks(ticks), x + 4, top + AXIS_HEIGHT / 2 + 1);
    }
  }
}
