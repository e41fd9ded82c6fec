// The table of functions, and the lines, callers and callees of the chosen one.
import { byId, element, onDrag } from "./dom.js";
import { baseName, clip } from "./format.js";
import { binaryColumn, companionColumn, costColumn, costTable } from "./table.js";
import { functionColumn, shareColumn, sortedBy } from "./table.js";
import { Memo } from "./view.js";

/** @typedef {import("./table.js").Column} Column */
/** @typedef {import("./view.js").View} View */

const FIRST_FUNCTIONS = 100;
const FIRST_DETAILS = 5;

/**
 * The nodes of the chosen function, and their children.
 * @param {View} view @param {number} chosen
 */
function chosenNodes({ tree: { count, func, parent } }, chosen) {
  const nodes = [];
  const children = [];
  for (let node = 1; node < count; node++) {
    if (func[node] === chosen) nodes.push(node);
    if (func[parent[node]] === chosen) children.push(node);
  }
  return { nodes, children };
}

/**
 * The costs of each source line of some nodes, keyed by one of its sites.
 * @param {View} view @param {number[]} nodes
 */
function lineCosts({ profile: { sites }, costs, tree }, nodes) {
  /** @type {Map<string, number>} */
  const firstSites = new Map();
  const keys = nodes.map((node) => {
    const site = tree.site[node];
    if (!sites.file[site]) return -1;
    const place = `${sites.file[site]}:${sites.line[site]}`;
    if (!firstSites.has(place)) firstSites.set(place, site);
    return firstSites.get(place) ?? -1;
  });
  return costs.group(keys, sites.func.length, nodes);
}

/** @param {View} view @returns {Column} */
function lineColumn({ profile: { sites, text, isComparison } }) {
  return {
    id: "line",
    title: isComparison ? "Source lines, after" : "Source lines",
    className: "",
    rank: ({ key }) => sites.line[key],
    fill({ key }, cell) {
      cell.title = `${text.strings[sites.file[key]]}:${sites.line[key]}`;
      cell.textContent = baseName(cell.title);
    },
  };
}

export class Panel {
  /** @param {import("./state.js").Change} change */
  constructor(change) {
    this.change = change;
    this.memo = new Memo();
    this.choose = (/** @type {number} */ func) => change({ func });
    onDrag(byId("status-bar"), (start) => {
      const height = byId("panel").offsetHeight;
      return (event) => {
        byId("panel").style.height = `${Math.max(40, height + start.clientY - event.clientY)}px`;
      };
    });
  }

  /** @param {View} view */
  show(view) {
    const { costs, state, palette, profile, tree } = view;
    if (!state.table) return;
    const functions = this.memo.get("functions", [costs], () =>
      costs.group(tree.func, profile.functions.length, null),
    );
    const needs = [costs, palette, state.templates];
    this.memo.get("table", [...needs, view.search, state.sort], () =>
      this.showFunctions(view, functions),
    );
    this.memo.get("details", [...needs, view.func], () => this.showDetails(view, functions));
    for (const row of byId("functions").querySelectorAll("tr")) {
      row.setAttribute("aria-current", String(row.dataset.key === String(view.func)));
    }
  }

  /** @param {View} view @param {import("./costs.js").Group[]} functions */
  showFunctions(view, functions) {
    const { search, state, profile } = view;
    const columns = [
      costColumn(view, "self", "Self"),
      companionColumn(view, "self"),
      costColumn(view, "total", "Total"),
      companionColumn(view, "total"),
      functionColumn(view, search ? "Matching function" : "Function"),
      binaryColumn(view),
    ];
    const reversed = state.sort.startsWith("-");
    const order = columns.find(({ id }) => id === state.sort.replace("-", "")) ?? columns[0];
    const listed = functions.filter(({ key }) => profile.isCode(key) && search?.matches[key] !== 0);
    const sorted = sortedBy(listed, order, reversed);
    const { node, titles } = costTable(columns, sorted, FIRST_FUNCTIONS, this.choose);
    const hadFocus = document.activeElement?.closest("#functions th");
    byId("functions").replaceChildren(node);
    columns.forEach((column, index) => {
      const button = element("button", "", column.title);
      const sort = (column === order && !reversed ? "-" : "") + column.id;
      button.onclick = () => this.change({ sort });
      titles[index].replaceChildren(button);
      if (column !== order) return;
      const descends = column.className.includes("number") !== reversed;
      titles[index].setAttribute("aria-sort", descends ? "descending" : "ascending");
      if (hadFocus) button.focus();
    });
  }

  /**
   * Until the reader picks a function, it is the one with the largest self cost.
   * @param {View} view @param {import("./costs.js").Group[]} functions
   */
  showDetails(view, functions) {
    const details = byId("details");
    const picked = functions.find(({ key }) => key === view.func);
    const { rank } = costColumn(view, "self", "");
    const chosen =
      picked ??
      functions.reduce((top, next) => (rank(next) > rank(top) ? next : top), functions[0]);
    details.classList.toggle("unasked", !picked);
    details.scrollTop = 0;
    if (!chosen) {
      details.replaceChildren();
      return;
    }
    const { name, binary } = view.profile.functions[chosen.key];
    const heading = element("h2", "", clip(view.name(chosen.key), 600));
    heading.title = clip(name, 2000);
    const facts = [view.describe(chosen.total), binary].filter(Boolean).join(" · ");
    const tables = this.detailTables(view, chosen.key);
    details.replaceChildren(heading, element("p", "faint", facts), ...tables);
  }

  /** @param {View} view @param {number} chosen */
  detailTables(view, chosen) {
    const { costs, profile } = view;
    const { func, parent } = view.tree;
    const { nodes, children } = chosenNodes(view, chosen);
    const limit = profile.functions.length;
    const callers = costs.group(nodes.map((node) => func[parent[node]]), limit, nodes);
    const callees = costs.group(children.map((node) => func[node]), limit, children);
    const total = costColumn(view, "total", "Total");
    // Lines move between builds, so a comparison gives their shares after, not their changes.
    const lines = lineCosts(view, nodes).filter((line) => line.total.samples);
    const shares = [shareColumn(view, "total", "Total"), shareColumn(view, "self", "Self")];
    const amount = companionColumn(view, "total");
    const parts = [
      { id: "lines", groups: lines, columns: [...shares, lineColumn(view)] },
      { id: "callers", groups: callers, columns: [total, amount, functionColumn(view, "Callers")] },
      { id: "callees", groups: callees, columns: [total, amount, functionColumn(view, "Callees")] },
    ];
    return parts
      .filter(({ groups }) => groups.length)
      .map(({ id, groups, columns }) => {
        const choose = id === "lines" ? null : this.choose;
        const sorted = sortedBy(groups, columns[0], false);
        const { node } = costTable(columns, sorted, FIRST_DETAILS, choose);
        node.id = id;
        return node;
      });
  }
}
