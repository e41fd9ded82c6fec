// All that is known about the box under the pointer.
import { Cost } from "./costs.js";
import { byId, element } from "./dom.js";
import { clip, formatPercent } from "./format.js";
import { describeProblem, problemsOf } from "./problems.js";
import { Kind } from "./profile.js";

/** @typedef {import("./box.js").Box} Box */
/** @typedef {import("./view.js").View} View */

const TOOLTIP_LINES = 3;
const TOOLTIP_PROBLEMS = 2;
const TOOLTIP_OFFSET = 14;
const KIND_NOTES = ["", "kernel", "JIT", "thread name", ""];

/**
 * The source lines that most of a box passes through.
 * @param {View} view
 * @param {Box} box
 */
function hottestLines({ profile, tree }, box) {
  const { file, line } = profile.sites;
  /** @type {Map<string, Cost>} */
  const lines = new Map();
  box.nodes.forEach((node, index) => {
    const site = tree.site[node];
    if (!file[site]) return;
    const place = `${profile.text.strings[file[site]]}:${line[site]}`;
    const cost = lines.get(place) ?? new Cost();
    box.addShare(cost, index);
    lines.set(place, cost);
  });
  return [...lines]
    .map(([place, cost]) => ({ place, size: box.sizeOf(cost) }))
    .filter(({ size }) => size > 0)
    .sort((left, right) => right.size - left.size)
    .slice(0, TOOLTIP_LINES)
    .map(({ place, size }) => `${place} (${Math.round((100 * size) / box.size)}%)`);
}

/** @param {View} view @param {Box} box @returns {[string, string][]} */
function factsAbout(view, box) {
  const func = view.profile.functions[box.func];
  /** @param {string} mark @param {number} size */
  const marked = (mark, size) =>
    size && (size < box.size ? `${mark} in ${formatPercent(size / box.size)}` : mark);
  const notes = [
    KIND_NOTES[func?.kind],
    marked("inlined", box.inlined),
    marked("guessed: no unwind table confirms it", box.guessed),
    marked("inferred: the stack skips it, but a call names it", box.inferred),
    func?.kind === Kind.BROKEN && "these stacks lack their outer frames",
  ];
  const { self } = box;
  const isZoomed = box.depth > view.focus.depth && view.focus !== view.root;
  return [
    [view.costTitle(box), view.describe(box.total)],
    ["Self", self && !self.isZero ? view.describe(self) : ""],
    ["Of zoom", isZoomed ? formatPercent(box.size / view.focus.size) : ""],
    ["Matched", view.matchedCosts ? `${formatPercent(box.shareIn(view.matchedCosts))} of it` : ""],
    ["Binary", func?.binary ?? ""],
    ...hottestLines(view, box).map(
      (line, index) => /** @type {[string, string]} */ ([index ? "" : "Source", line]),
    ),
    ["Frame", notes.filter(Boolean).join("; ")],
  ];
}

/** @param {View} view @param {Box} box @param {MouseEvent} pointer @param {boolean} isNew */
export function showTooltip(view, box, pointer, isNew) {
  const tooltip = byId("tooltip");
  if (isNew) {
    const facts = factsAbout(view, box)
      .filter(([, value]) => value)
      .flatMap(([key, value]) => [element("dt", "", key), element("dd", "", value)]);
    const name = clip(view.name(box.func), 600);
    const problems = problemsOf(view.profile, box.func)
      .slice(0, TOOLTIP_PROBLEMS)
      .map((problem) => describeProblem(view.profile, problem));
    tooltip.replaceChildren(element("b", "", name), element("dl", "", ...facts), ...problems);
  }
  tooltip.hidden = false;
  const { offsetWidth, offsetHeight } = tooltip;
  const below = pointer.clientY + TOOLTIP_OFFSET;
  const above = pointer.clientY - TOOLTIP_OFFSET - offsetHeight;
  const left = Math.min(pointer.clientX + TOOLTIP_OFFSET, innerWidth - offsetWidth - 4);
  tooltip.style.left = `${Math.max(0, left)}px`;
  tooltip.style.top = `${below + offsetHeight < innerHeight ? below : Math.max(0, above)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
