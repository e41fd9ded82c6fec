// A function's instructions and source, with the cost of each.
import { byId, element } from "./dom.js";
import { clip, formatPercent, printable } from "./format.js";
import { LineKind, listingCosts } from "./listings.js";
import { Mark } from "./profile.js";
import { Memo } from "./view.js";

/** @typedef {import("./state.js").Change} Change */
/** @typedef {import("./view.js").View} View */

const MOST_HOSTS = 3;

/**
 * The functions with instructions in the page into which one was inlined.
 * @param {View} view @param {number} chosen
 */
function listedHosts({ profile: { tree, sites, listings } }, chosen) {
  /** @type {Set<number>} */
  const hosts = new Set();
  for (let node = 1; node < tree.count; node++) {
    if (tree.func[node] !== chosen) continue;
    let host = node;
    while (host > 0 && sites.marks[tree.site[host]] & Mark.INLINED) host = tree.parent[host];
    if (listings.get(tree.func[host])?.rows.length) hosts.add(tree.func[host]);
  }
  return [...hosts].slice(0, MOST_HOSTS);
}

/**
 * What opens a function's instructions, among its details.
 * @param {View} view @param {number} chosen @param {Change} change
 */
export function codeButtons(view, chosen, change) {
  const { profile } = view;
  if (profile.isComparison || !profile.functions[chosen].binary) return [];
  const hosts = profile.listings.has(chosen) ? [] : listedHosts(view, chosen);
  return (hosts.length ? hosts : [chosen]).map((func) => {
    const place = func === chosen ? "" : ` in ${clip(view.name(func), 40)}`;
    const button = element("button", "", `Instructions${place}`);
    button.title = "Instructions and source, with the cost of each (d)";
    button.onclick = () => change({ code: profile.links.to(func) });
    return button;
  });
}

/** @param {number} weight @param {number} whole */
function shareCell(weight, whole) {
  const share = formatPercent(weight / (whole || 1));
  const cell = element("td", "number meter", weight ? share : "");
  cell.style.setProperty("--share", share);
  return cell;
}

/** @param {string} name */
function howToList(name) {
  const word = `'${name.split("'").join("'\\''")}'`;
  return `This page lacks its instructions. Make it again with: unspool flame --annotate ${word}`;
}

export class Code {
  /** @param {Change} change */
  constructor(change) {
    this.memo = new Memo();
    this.dialog = /** @type {HTMLDialogElement} */ (byId("code"));
    this.isWanted = false;
    /** @type {HTMLElement[]} */
    this.lines = [];
    /** @type {number[]} The lines that have a cost, the costliest first. */
    this.costly = [];
    this.rank = 0;
    this.dialog.onclose = () => this.isWanted && !this.dialog.open && change({ code: "" });
    byId("next-costly").onclick = () => this.step(1);
    this.dialog.onkeydown = ({ key, ctrlKey, metaKey, altKey }) => {
      if (key.toLowerCase() !== "n" || ctrlKey || metaKey || altKey) return;
      this.step(key === "n" ? 1 : -1);
    };
  }

  /** @param {View} view */
  show(view) {
    const { state, profile } = view;
    const func = state.code && !profile.isComparison ? profile.links.find(state.code) : -1;
    this.isWanted = func >= 0;
    if (!this.isWanted) {
      this.dialog.close();
      return;
    }
    this.memo.get("listing", [func, view.costs, state.templates], () => this.fill(view, func));
    if (!this.dialog.open) this.dialog.showModal();
    this.step(0);
  }

  /** @param {View} view @param {number} func */
  fill(view, func) {
    const { name } = view.profile.functions[func];
    const absent = { func, notes: [howToList(name)], rows: [], charges: [] };
    const listing = view.profile.listings.get(func) ?? absent;
    const { total, self, whole } = listingCosts(view, listing);
    this.lines = listing.rows.map(([kind, text, address = "", target = -1], index) => {
      if (kind === LineKind.PIECE) {
        const heading = element("td", "", text);
        heading.setAttribute("colspan", "4");
        return element("tr", "piece", heading);
      }
      const shares = [total, self].map((weights) => shareCell(weights[index], whole));
      const code = element("td", kind === LineKind.SOURCE ? "source" : "", text);
      const line = element("tr", "", ...shares, element("td", "number faint", address), code);
      if (target >= 0) {
        line.dataset.key = String(target);
        line.title = "Go to the target of this jump";
        line.onclick = () => this.goTo(target);
      }
      return line;
    });
    this.costly = [...total.keys()].filter((line) => line > 0 && total[line]);
    this.costly.sort((left, right) => total[right] - total[left]);
    this.rank = 0;

    const titles = ["Total", "Self", "Address"].map((title) => element("th", "number", title));
    const head = element("thead", "", element("tr", "", ...titles, element("th", "", "Code")));
    const body = element("tbody", "");
    for (const line of this.lines) body.append(line);
    const share = formatPercent(whole / (view.costs.whole.weight || 1));
    const facts = `${share} · ${view.amount(whole)}. The shares below are of that.`;
    const notes = listing.notes.map((note) => element("p", "", printable(note)));
    byId("code-name").textContent = clip(view.name(func), 300);
    byId("code-facts").textContent = this.lines.length ? facts : "";
    byId("code-rows").replaceChildren(element("table", "", head, body), ...notes);
    head.hidden = !this.lines.length;
    byId("next-costly").hidden = !this.costly.length;
  }

  /** @param {number} distance Through the lines in the order of their costs. */
  step(distance) {
    if (!this.costly.length) return;
    this.rank = (this.rank + distance + this.costly.length) % this.costly.length;
    this.goTo(this.costly[this.rank]);
  }

  /** @param {number} line */
  goTo(line) {
    this.dialog.querySelector("[aria-current]")?.removeAttribute("aria-current");
    this.lines[line].setAttribute("aria-current", "true");
    this.lines[line].scrollIntoView({ block: "center" });
  }
}
