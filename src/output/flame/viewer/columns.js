// The columns of the tables of costs.
import { swatch } from "./dom.js";
import { baseName, clip, formatGrowth, formatPercent, formatSigned } from "./format.js";

/** @typedef {import("./costs.js").Group} Group */
/** @typedef {import("./view.js").View} View */

/**
 * @typedef {object} Column
 * @property {string} id
 * @property {string} title
 * @property {string} className
 * @property {(group: Group) => number | string} rank Numbers sort downwards, text upwards.
 * @property {(group: Group) => number} [firstRank] Until the reader picks a column.
 * @property {(group: Group, cell: HTMLElement) => void} fill
 */

/** @typedef {(view: View, part: "self" | "total", title: string) => Column} CostColumn */

/** @type {CostColumn} */
export function costColumn(view, part, title) {
  return (view.profile.isComparison ? changeColumn : shareColumn)(view, part, title);
}

/** @type {CostColumn} */
function changeColumn(view, part, title) {
  return {
    id: part,
    title: `Δ ${title}`,
    className: "number wide",
    rank: (group) => group[part].change,
    firstRank: (group) => Math.abs(group[part].change),
    fill(group, cell) {
      const cost = group[part];
      const noise = view.costs.isSignificant(cost) || cost.isZero ? "" : "~ ";
      cell.textContent = noise + formatSigned(cost.change, view.nanoseconds);
      cell.classList.add(view.verdict(cost));
      cell.title = view.describe(cost);
    },
  };
}

/** @type {CostColumn} */
export function shareColumn(view, part, title) {
  return {
    id: part,
    title,
    className: "number",
    rank: (group) => group[part].weight,
    fill(group, cell) {
      const share = formatPercent(view.share(group[part]));
      cell.textContent = group[part].samples ? share : "";
      cell.classList.add("meter");
      cell.style.setProperty("--share", share);
      cell.title = view.amount(group[part].weight);
    },
  };
}

/**
 * The amount beside a share; the relative change beside an absolute one.
 * @param {View} view
 * @param {"self" | "total"} part
 * @returns {Column}
 */
export function companionColumn(view, part) {
  const { isComparison } = view.profile;
  return {
    id: `${part}2`,
    title: isComparison ? "%" : view.nanoseconds ? "Time" : "Count",
    className: "number optional",
    rank: ({ [part]: cost }) => (isComparison ? cost.change / (cost.baseWeight || 1) : cost.weight),
    fill({ [part]: cost }, cell) {
      cell.classList.add(isComparison ? view.verdict(cost) : "faint");
      if (cost.isZero) return;
      cell.textContent = isComparison
        ? formatGrowth(cost.baseWeight, cost.weight)
        : view.amount(cost.weight);
    },
  };
}

/** @param {View} view @param {string} title @returns {Column} */
export function functionColumn(view, title) {
  return {
    id: "name",
    title,
    className: "",
    rank: ({ key }) => view.name(key),
    fill({ key }, cell) {
      if (!view.profile.isComparison) cell.append(swatch(view.palette.ofFunction(key, false)));
      cell.append(clip(view.name(key), 400));
      cell.title = clip(view.profile.functions[key].name, 2000);
    },
  };
}

/** @param {View} view @returns {Column} */
export function binaryColumn({ profile }) {
  return {
    id: "binary",
    title: "Binary",
    className: "binary optional",
    rank: ({ key }) => baseName(profile.functions[key].binary),
    fill({ key }, cell) {
      cell.title = profile.functions[key].binary;
      cell.textContent = baseName(cell.title);
    },
  };
}
