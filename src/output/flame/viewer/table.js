// Tables of costs: their order, their rows a page at a time, and the keys that move among them.
import { element } from "./dom.js";

/** @typedef {import("./columns.js").Column} Column */
/** @typedef {import("./costs.js").Group} Group */

/**
 * @typedef {object} Table
 * @property {string} name Tells it from the others on the page.
 * @property {Column[]} columns
 * @property {Group[]} groups
 * @property {number} firstCount How many rows to show until the reader asks for more.
 * @property {(key: number) => void} [choose]
 * @property {{by: string, change: (by: string) => void}} [sort] As in the state.
 */

const ROWS_IN_A_PAGE = 10;
const MORE_ROWS = 500;

/**
 * @param {Group[]} groups
 * @param {(group: Group) => number | string} rank
 * @param {boolean} ascends
 */
function sortedBy(groups, rank, ascends) {
  const ranked = groups.map((group) => ({ group, rank: rank(group) }));
  ranked.sort((left, right) => {
    if (left.rank === right.rank) return right.group.total.weight - left.group.total.weight;
    return left.rank < right.rank === ascends ? -1 : 1;
  });
  return ranked.map(({ group }) => group);
}

/**
 * The rows of a table are one stop of the Tab key, and arrows move among them.
 * @param {HTMLElement} body @param {(key: number) => void} choose
 */
function navigateRows(body, choose) {
  /** @param {Event} event */
  const rowOf = (event) => /** @type {HTMLElement} */ (event.target).closest("tr");
  body.addEventListener("focusin", (event) => {
    body.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
    rowOf(event)?.setAttribute("tabindex", "0");
  });
  body.onclick = (event) => choose(Number(rowOf(event)?.dataset.key ?? -1));
  body.onkeydown = (event) => {
    const row = rowOf(event);
    const rows = /** @type {HTMLElement[]} */ ([...body.children]);
    const at = row ? rows.indexOf(row) : 0;
    /** @type {Record<string, number | undefined>} */
    const places = {
      ArrowDown: at + 1,
      ArrowUp: at - 1,
      PageDown: at + ROWS_IN_A_PAGE,
      PageUp: at - ROWS_IN_A_PAGE,
      Home: 0,
      End: rows.length,
    };
    const place = places[event.key];
    if (event.key === "Enter") choose(Number(rows[at].dataset.key));
    else if (place === undefined) return;
    else rows[Math.max(0, Math.min(place, rows.length - 1))].focus();
    event.preventDefault();
  };
}

/** @param {Table} table @param {Group} group */
function tableRow({ name, columns, choose }, group) {
  const row = element("tr", "");
  for (const column of columns) {
    column.fill(group, row.appendChild(element("td", column.className)));
  }
  if (choose) {
    row.tabIndex = -1;
    row.dataset.key = String(group.key);
    row.dataset.place = `${name}-${group.key}`;
  }
  return row;
}

/**
 * The titles of the columns, and the groups in the order that those show.
 * @param {Table} table
 */
function sortTable({ name, columns, groups, sort }) {
  const picked = columns.find(({ id }) => id === sort?.by.replace("-", ""));
  const order = picked ?? columns[0];
  const firstRank = picked ? undefined : order.firstRank;
  const reversed = Boolean(picked && sort?.by.startsWith("-"));
  const ascends = order.className.includes("number") === reversed;
  const titles = columns.map((column) => {
    const title = element("th", column.className, column.title);
    if (!sort) return title;
    const button = element("button", "", column.title);
    const isOrder = column === order && !firstRank;
    button.dataset.place = `${name}-by-${column.id}`;
    button.onclick = () => sort.change((isOrder && !reversed ? "-" : "") + column.id);
    if (column.firstRank) button.title = "Slower first; again for faster first";
    title.replaceChildren(button);
    if (isOrder) title.setAttribute("aria-sort", ascends ? "ascending" : "descending");
    return title;
  });
  return { titles, sorted: sortedBy(groups, firstRank ?? order.rank, ascends) };
}

/** @param {Table} table */
export function costTable(table) {
  const { titles, sorted } = sortTable(table);
  const body = element("tbody", "");
  const more = element("button", "more");
  /** @param {number} count */
  const extend = (count) => {
    const next = sorted.slice(body.children.length, body.children.length + count);
    const rows = next.map((group) => tableRow(table, group));
    body.append(...rows);
    more.textContent = `${sorted.length - body.children.length} more…`;
    more.hidden = body.children.length === sorted.length;
    return rows[0];
  };
  const first = extend(table.firstCount);
  if (table.choose && first) {
    first.tabIndex = 0;
    navigateRows(body, table.choose);
  }
  more.onclick = () => {
    const added = extend(MORE_ROWS);
    added.tabIndex = -1;
    added.focus();
  };
  const head = element("thead", "", element("tr", "", ...titles));
  return element("div", "", element("table", "", head, body), more);
}
