// The table of functions, and the lines, callers and callees of the chosen one.
import { codeButtons } from "./code.js";
import { binaryColumn, companionColumn, costColumn } from "./columns.js";
import { functionColumn, shareColumn } from "./columns.js";
import { byId, element, onDrag } from "./dom.js";
import { baseName, clip } from "./format.js";
import { describeProblem, problemsOf } from "./problems.js";
import { costTable } from "./table.js";
import { Memo } from "./view.js";
import { wakerTables } from "./wakers.js";

/** @typedef {import("./columns.js").Column} Column */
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
    rank: ({ key }) => `${text.strings[sites.file[key]]}:${String(sites.line[key]).padStart(10)}`,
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
    onDrag(byId("status-bar"), (start) => {
      const height = byId("panel").offsetHeight;
      return (event) => {
        byId("panel").style.height = `${Math.max(40, height + start.clientY - event.clientY)}px`;
      };
    });
  }

  /** @param {View} view */
  show(view) {
    const { costs, state, palette } = view;
    if (!state.table) return;
    const needs = [costs, palette, state.templates];
    this.memo.get("table", [...needs, view.search, state.sort], () => this.showFunctions(view));
    const chosen = view.detailed;
    this.memo.get("details", [...needs, chosen, state.lineSort], () =>
      this.showDetails(view, chosen),
    );
    this.memo.get("scroll", [chosen?.key], () => (byId("details").scrollTop = 0));
    byId("details").classList.toggle("unasked", view.func < 0 && !view.search);
    for (const row of byId("functions").querySelectorAll("tr")) {
      row.setAttribute("aria-current", String(row.dataset.key === String(view.func)));
    }
  }

  /** @param {View} view */
  chooser({ profile }) {
    return (/** @type {number} */ func) => this.change({ func: profile.links.to(func) });
  }

  /** @param {View} view */
  showFunctions(view) {
    const { search, state, profile, functions } = view;
    const columns = [
      costColumn(view, "self", "Self"),
      companionColumn(view, "self"),
      costColumn(view, "total", "Total"),
      companionColumn(view, "total"),
      functionColumn(view, search ? "Matching function" : "Function"),
      binaryColumn(view),
    ];
    const table = costTable({
      name: "function",
      columns,
      groups: functions.filter(({ key }) => profile.isCode(key) && search?.matches[key] !== 0),
      firstCount: FIRST_FUNCTIONS,
      choose: this.chooser(view),
      sort: { by: state.sort, change: (sort) => this.change({ sort }) },
    });
    byId("functions").replaceChildren(table);
  }

  /** @param {View} view @param {?import("./costs.js").Group} chosen */
  showDetails(view, chosen) {
    const details = byId("details");
    if (!chosen) {
      details.replaceChildren();
      return;
    }
    const { name, binary } = view.profile.functions[chosen.key];
    const heading = element("h2", "", clip(view.name(chosen.key), 600));
    heading.title = clip(name, 2000);
    heading.tabIndex = -1;
    const facts = [view.describe(chosen.total), binary].filter(Boolean).join(" · ");
    const tables = this.detailTables(view, chosen.key);
    const problems = problemsOf(view.profile, chosen.key).map((problem) =>
      describeProblem(view.profile, problem),
    );
    const buttons = codeButtons(view, chosen.key, this.change);
    details.replaceChildren(heading, element("p", "faint", facts, ...buttons), ...problems, ...tables);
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
    const sortLines = (/** @type {string} */ lineSort) => this.change({ lineSort });
    const tables = parts
      .filter(({ groups }) => groups.length)
      .map(({ id, groups, columns }) => {
        const ways =
          id === "lines"
            ? { sort: { by: view.state.lineSort, change: sortLines } }
            : { choose: this.chooser(view) };
        const node = costTable({ name: id, columns, groups, firstCount: FIRST_DETAILS, ...ways });
        node.id = id;
        return node;
      });
    return [...wakerTables(view, nodes, this.change), ...tables];
  }
}
