// Who ended the waits under a function.
import { companionColumn, shareColumn } from "./columns.js";
import { Cost } from "./costs.js";
import { baseName, clip } from "./format.js";
import { Kind } from "./profile.js";
import { costTable } from "./table.js";

/** @typedef {import("./view.js").View} View */

const FIRST_WAKERS = 5;

/**
 * How a system call goes about its wake-up matters only where there is nothing else to show.
 * @param {View} view @param {number} leaf
 */
function withoutKernel({ profile, tree }, leaf) {
  let node = leaf;
  while (profile.functions[tree.func[node]]?.kind === Kind.KERNEL) node = tree.parent[node];
  return profile.isCode(tree.func[node]) ? node : leaf;
}

/**
 * The waiting under some nodes, keyed by the innermost node of the stack that ended it.
 * @param {View} view @param {number[]} nodes In order.
 */
function wakerCosts(view, nodes) {
  const { profile, tree, threads, event, range } = view;
  const { rows, moments, text } = profile;
  const isUnder = new Uint8Array(tree.count);
  for (const node of nodes) if (!isUnder[node]) isUnder.fill(1, node, tree.end[node]);
  /** @type {Map<number, Cost>} */
  const costs = new Map();
  // A waker's moment comes just before that of its wait.
  for (let moment = 1; moment < moments.count; moment++) {
    const [waker, wait] = [moments.row[moment - 1], moments.row[moment]];
    if (rows.event[waker] !== text.wakerEvent || rows.event[wait] !== event) continue;
    if (moments.tick[moment - 1] !== moments.tick[moment] || !rows.spans[wait]) continue;
    if (!threads[rows.thread[wait]] || !isUnder[tree.rowNode[wait]]) continue;
    const weight = range ? profile.weightWithin(moment, range) : moments.weight[moment];
    if (!weight) continue;
    const node = withoutKernel(view, tree.rowNode[waker]);
    const cost = costs.get(node) ?? new Cost();
    cost.weight += weight;
    cost.samples++;
    costs.set(node, cost);
  }
  return [...costs].map(([key, total]) => ({ key, self: total, total }));
}

/** @param {View} view @returns {import("./columns.js").Column} */
function stackColumn(view) {
  const { tree, profile } = view;
  return {
    id: "stack",
    title: "Woken by",
    className: "",
    rank: ({ key }) => view.name(tree.func[key]),
    fill({ key }, cell) {
      const names = [];
      const lines = [];
      for (let node = key; node > 0; node = tree.parent[node]) {
        const site = tree.site[node];
        const name = clip(view.name(tree.func[node]), 200);
        const file = baseName(profile.text.strings[profile.sites.file[site]]);
        names.push(name);
        lines.push(file ? `${name}  ${file}:${profile.sites.line[site]}` : name);
      }
      cell.textContent = clip(names.join(" ← "), 400);
      cell.title = clip(lines.join("\n"), 4000);
    },
  };
}

/**
 * None or one. Choosing a row shows that function among the stacks of all wakers.
 * @param {View} view @param {number[]} nodes @param {import("./state.js").Change} change
 */
export function wakerTables(view, nodes, change) {
  const { text, eventLinks, links } = view.profile;
  const groups = text.wakerEvent < 0 ? [] : wakerCosts(view, nodes);
  if (!groups.length) return [];
  const table = costTable({
    name: "wakers",
    columns: [shareColumn(view, "total", "Total"), companionColumn(view, "total"), stackColumn(view)],
    groups,
    firstCount: FIRST_WAKERS,
    choose: (node) => {
      if (node <= 0) return;
      const func = links.to(view.tree.func[node]);
      change({ event: eventLinks[text.wakerEvent], func, zoom: "", process: "", thread: "" });
    },
  });
  table.id = "wakers";
  return [table];
}
