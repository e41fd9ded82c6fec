// Cost over time, and the choice of a range.
import { byId, onDrag, prepareCanvas } from "./dom.js";
import { formatCost } from "./format.js";
import { TICKS_PER_SECOND } from "./profile.js";
import { Memo } from "./view.js";

/** @typedef {import("./view.js").View} View */

const AXIS_HEIGHT = 15;
const SHORTEST_DRAG = 3;
const Standing = { FILTERED: 0, KEPT: 1, MATCHED: 2 };

/**
 * The weight in each stretch of time, and the part that matches the search.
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
  const all = new Float64Array(count);
  const matched = new Float64Array(count);
  const scale = count / (moments.lastTick + 1);
  for (let moment = 0; moment < tick.length; moment++) {
    const standing = standings[row[moment]];
    const bin = Math.floor(tick[moment] * scale);
    if (standing !== Standing.FILTERED) all[bin] += weight[moment];
    if (standing === Standing.MATCHED) matched[bin] += weight[moment];
  }
  return { all, matched, peak: Math.max(...all) };
}

/** @param {number} ticks */
function formatTicks(ticks) {
  return formatCost((ticks * 1e9) / TICKS_PER_SECOND, true);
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
    const count = Math.ceil(Math.min(width / 3, Math.max(20, view.profile.moments.count / 10)));
    const needs = [count, view.event, view.threads, view.search];
    const { all, matched, peak } = this.memo.get("bins", needs, () => binMoments(view, count));
    /** @param {Float64Array} bins @param {string} colour */
    const draw = (bins, colour) => {
      context.fillStyle = colour;
      bins.forEach((weight, bin) => {
        const [left, right] = [bin, bin + 1].map((edge) => Math.round((edge * width) / count));
        const size = weight && Math.max(1, (weight / peak) * (height - 4));
        context.fillRect(left, height - size, right - left, size);
      });
    };
    draw(all, view.search ? view.palette.neutral : view.palette.activity);
    draw(matched, view.palette.match);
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
