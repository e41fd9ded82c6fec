// The heading, the buttons, the search field and the keys.
import { Cost } from "./costs.js";
import { byId, element, swatch } from "./dom.js";
import { formatCount, formatPercent, printable } from "./format.js";
import { describeChecks } from "./problems.js";
import { Kind, Mark } from "./profile.js";
import { isPattern } from "./search.js";

/** @typedef {import("./view.js").View} View */

/** Each is a button and a field of the state. Those that reshape the tree also end the zoom. */
const TOGGLES = /** @type {const} */ ([
  { id: "invert", key: "i", reshapes: true },
  { id: "inlined", key: "l", reshapes: true },
  { id: "threads", key: "m", reshapes: true },
  { id: "before", key: "b", reshapes: false },
  { id: "templates", key: "a", reshapes: false },
  { id: "table", key: "f", reshapes: false },
]);

/** @param {View} view */
function summaryOf(view) {
  const { text, isComparison } = view.profile;
  const { whole } = view.costs;
  const costs = isComparison
    ? [view.describe(whole), text.normalized && "scaled to equal totals"]
    : [view.amount(whole.weight), `${formatCount(whole.samples)} samples`];
  const arch = printable(text.recordings[text.recordings.length - 1].arch ?? "");
  return [text.events[view.event]?.name, ...costs, arch].filter(Boolean).join(" · ");
}

/** @param {View} view */
function warningsOf({ profile, costs, tree, unknown }) {
  const { end, func, count } = tree;
  const broken = new Cost();
  // Reasons are roots, or stand right under the names of threads.
  for (let node = 1; node < count; ) {
    const { kind } = profile.functions[func[node]];
    if (kind === Kind.BROKEN) costs.add(broken, node, end[node]);
    node = kind === Kind.THREAD ? node + 1 : end[node];
  }
  const warnings = profile.text.recordings.flatMap(({ lost, complete }) => [
    lost > 0 && `${formatCount(lost)} records lost`,
    !complete && "file cut short",
  ]);
  const share = broken.samples / costs.whole.samples;
  warnings.push(share > 0.01 && `${formatPercent(share)} of stacks broken`);
  if (unknown.length) warnings.push(`the link's “${printable(unknown[0])}” is not here`);
  return warnings.filter(Boolean).join(" · ");
}

/** @param {View} view */
function matchedShareOf(view) {
  if (!view.search || !view.matchedCosts) return "";
  const cost = view.matchedCosts.whole;
  if (!view.search.isValid) return "Not a valid pattern";
  return cost.isZero ? "No match" : `Matched ${view.describe(cost)}`;
}

export class Controls {
  /**
   * @param {View} view
   * @param {import("./state.js").Change} change
   * @param {import("./flame.js").Flame} flame
   */
  constructor(view, change, flame) {
    this.view = view;
    this.change = change;
    this.flame = flame;
    this.field = /** @type {HTMLInputElement} */ (byId("search"));
    this.dialog = /** @type {HTMLDialogElement} */ (byId("keys"));
    this.problems = /** @type {HTMLDialogElement} */ (byId("problems"));

    const { text, isComparison, sites, functions } = view.profile;
    const title = text.recordings.map(({ name }) => name).join(" → ");
    byId("title").textContent = title;
    document.title = `${title} · unspool`;
    byId("before").hidden = !isComparison;
    byId("threads").hidden = isComparison;
    byId("inlined").hidden = !sites.marks.some((marks) => marks & Mark.INLINED);
    byId("templates").hidden = functions.every(({ name, shortName }) => name === shortName);

    for (const { id, reshapes } of TOGGLES) {
      const others = { ...(reshapes && { zoom: "" }), ...(id === "invert" && { callers: "" }) };
      byId(id).onclick = () => change({ [id]: !this.view.state[id], ...others });
    }
    byId("reset").onclick = () => change({ zoom: "" });
    byId("theme").onclick = () => change({ theme: this.view.palette.dark ? "light" : "dark" });
    byId("help").onclick = () => this.dialog.showModal();
    byId("callers-graph").onclick = () => this.toggleCallers();
    byId("pattern").onclick = () => this.togglePattern();
    byId("next-match").onclick = () => flame.stepToMatch(1);
    byId("why").onclick = () => this.problems.showModal();
    byId("problem-list").replaceChildren(...describeChecks(view.profile));
    this.field.oninput = (event) => {
      // Erasing is a step of its own, so that Back brings the search back.
      const { inputType } = /** @type {InputEvent} */ (event);
      const gesture = !this.field.value || /^delete/.test(inputType) ? "erase" : "type";
      this.search(this.field.value, { gesture, passing: true });
    };
    this.field.onchange = () => this.search(this.field.value);
    this.field.onkeydown = (event) => this.pressInField(event);
    document.onkeydown = (event) => this.press(event);
  }

  /** @param {View} view */
  show(view) {
    this.view = view;
    const { state, palette } = view;
    document.documentElement.dataset.theme = palette.dark ? "dark" : "light";
    for (const { id } of TOGGLES) byId(id).setAttribute("aria-pressed", String(state[id]));
    byId("callers-graph").setAttribute("aria-pressed", String(view.root.graph.callersOf >= 0));
    byId("pattern").setAttribute("aria-pressed", String(isPattern(state.search)));
    byId("next-match").hidden = view.matchedCosts?.whole.isZero ?? true;
    byId("reset").toggleAttribute("disabled", view.focus === view.root);
    byId("panel").hidden = !state.table;
    byId("summary").textContent = summaryOf(view);
    byId("summary").title = `The periods add up to ${formatCount(view.costs.whole.weight)}`;
    byId("warnings").textContent = warningsOf(view);
    if (this.field.value !== state.search) this.field.value = state.search;
    byId("matched").textContent = matchedShareOf(view);
    const keys = palette.legend.map(([name, colour]) => {
      const sample = swatch(colour);
      sample.classList.toggle("guessed", name === "guessed");
      return element("span", "", sample, name);
    });
    byId("legend").replaceChildren(...keys);
  }

  /**
   * A new search also picks the function whose details are shown.
   * @param {string} search @param {import("./state.js").Manner} [manner]
   */
  search(search, manner) {
    const isNew = search !== "" && search !== this.view.state.search;
    this.change({ search, ...(isNew && { func: "" }) }, manner);
  }

  togglePattern() {
    const { value } = this.field;
    this.search(isPattern(value) ? value.slice(1, -1) : `/${value}/`);
    this.field.focus();
    const end = this.field.value.length - Number(isPattern(this.field.value));
    this.field.setSelectionRange(end, end);
  }

  /** Of the function whose details are shown. */
  toggleCallers() {
    const { root, profile } = this.view;
    const func = profile.links.to(this.view.detailed?.key ?? -1);
    if (root.graph.callersOf >= 0) this.change({ callers: "", zoom: "" });
    else this.change({ callers: func, zoom: func, func, invert: false });
  }

  /** @param {KeyboardEvent} event */
  pressInField(event) {
    if (event.key !== "Enter" && event.key !== "Escape") return;
    event.preventDefault();
    this.search(event.key === "Enter" ? this.field.value : "");
    byId("graph").focus();
    if (event.key === "Enter") this.flame.stepToMatch(1);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (document.querySelector("dialog[open]") || target.matches("input, select")) return;
    if (event.key === "Enter" && target.matches("button")) return;
    const action = this.actions()[event.key];
    if (!action) return;
    event.preventDefault();
    if (event.key.startsWith("Arrow")) byId("graph").focus();
    action();
  }

  /** @returns {Record<string, (() => void) | undefined>} By key. */
  actions() {
    const { flame, view, change } = this;
    /** @param {string} id */
    const click = (id) => () => byId(id).hidden || byId(id).click();
    return {
      ...Object.fromEntries(TOGGLES.map(({ id, key }) => [key, click(id)])),
      ArrowLeft: () => flame.step(-1, 0),
      ArrowRight: () => flame.step(1, 0),
      ArrowUp: () => flame.step(0, -1),
      ArrowDown: () => flame.step(0, 1),
      Enter: () => flame.zoomTo(flame.cursor),
      Backspace: () => flame.zoomTo(view.focus.parent),
      Escape: () => change(view.state.zoom ? { zoom: "" } : { search: "", func: "", callers: "" }),
      n: () => flame.stepToMatch(1),
      N: () => flame.stepToMatch(-1),
      c: click("callers-graph"),
      d: () => byId("details").querySelector("p")?.querySelector("button")?.click(),
      w: click("why"),
      r: () => change({ range: "" }),
      t: click("theme"),
      "?": click("help"),
      "/": () => {
        this.field.focus();
        this.field.select();
      },
    };
  }
}
