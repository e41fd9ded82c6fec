// What follows from the state. Each part is worked out again only when something it needs changed.
import { Box } from "./box.js";
import { Costs } from "./costs.js";
import { clip, formatCost, formatCount, formatGrowth } from "./format.js";
import { formatPercent, formatSigned } from "./format.js";
import { PATH_SEPARATOR } from "./links.js";
import { Palette } from "./palette.js";
import { Kind, Mark, TICKS_PER_SECOND } from "./profile.js";
import { Search } from "./search.js";

/** @typedef {import("./costs.js").Cost} Cost */
/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./state.js").State} State */

export class Memo {
  constructor() {
    /** @type {Map<string, {needs: unknown[], value: unknown}>} */
    this.entries = new Map();
  }

  /**
   * @template T
   * @param {string} name
   * @param {unknown[]} needs
   * @param {() => T} make
   * @returns {T}
   */
  get(name, needs, make) {
    let entry = this.entries.get(name);
    if (!entry || entry.needs.some((need, index) => need !== needs[index])) {
      this.entries.set(name, (entry = { needs, value: make() }));
    }
    return /** @type {T} */ (entry.value);
  }
}

/** @param {Profile} profile @param {State} state */
function shownTree(profile, { inlined, threads }) {
  if (inlined && threads) return profile.tree;
  const { sites, functions } = profile;
  const hidden = sites.marks.map((marks, site) => {
    if (functions[sites.func[site]].kind === Kind.THREAD) return Number(!threads);
    return inlined ? 0 : marks & Mark.INLINED;
  });
  return profile.tree.without(hidden);
}

/** @param {Profile} profile @param {State} state */
function keptThreads(profile, { process, thread }) {
  return Uint8Array.from(profile.text.threads, ({ pid, tid, name }) =>
    Number(["", String(pid)].includes(process) && ["", String(tid), `=${name}`].includes(thread)),
  );
}

/** @param {string} text @returns {?[number, number]} */
function parseRange(text) {
  const [from, to] = text.split("-").map((part) => Math.round(Number(part) * TICKS_PER_SECOND));
  return from < to ? [from, to] : null;
}

export class View {
  /** @param {Profile} profile @param {State} state @param {Memo} memo */
  constructor(profile, state, memo) {
    this.profile = profile;
    this.memo = memo;
    this.state = state;
    const { events, event: firstEvent } = profile.text;
    const { links } = profile;
    const named = profile.isComparison ? -1 : profile.eventLinks.indexOf(state.event);
    const event = named < 0 ? firstEvent : named;
    this.event = event;
    this.nanoseconds = events[event]?.nanoseconds ?? false;
    this.func = state.func ? links.find(state.func) : -1;
    const callersOf = state.callers ? links.find(state.callers) : -1;

    const tree = memo.get("tree", [state.inlined, state.threads], () => shownTree(profile, state));
    const threads = memo.get("threads", [state.process, state.thread], () =>
      keptThreads(profile, state),
    );
    const range = profile.moments.lastTick ? parseRange(state.range) : null;
    const costs = memo.get(
      "costs",
      [tree, threads, event, state.range],
      () => new Costs(tree, { event, threads, range }),
    );
    const before = state.before && profile.isComparison;
    this.tree = tree;
    this.threads = threads;
    this.range = range;
    this.costs = costs;
    this.root = memo.get("root", [costs, state.invert, before, callersOf], () =>
      Box.root({ costs, inverted: state.invert || callersOf >= 0, callersOf, before }),
    );
    const path = state.zoom ? state.zoom.split(PATH_SEPARATOR) : [];
    this.focus = this.root.descend(path.map((link) => links.find(link)));
    /** What the address names, and this recording lacks or has twice. */
    const linked = [state.callers, ...path, state.func, state.code];
    this.unknown = linked.filter((it) => it && links.find(it) < 0);
    if (state.event && named < 0) this.unknown.push(state.event);
    this.search = memo.get("search", [tree, state.search, state.templates], () =>
      state.search ? new Search(tree, state.search, state.templates) : null,
    );
    const { search } = this;
    /** Of the stacks that hold a match. */
    this.matchedCosts = memo.get("matched", [costs, search], () => {
      if (!search) return null;
      return new Costs(tree, { event, threads, range, nodes: search.covered }, costs.baseScale);
    });
    const dark = state.theme
      ? state.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    this.palette = memo.get("palette", [dark], () => new Palette(profile, dark));
  }

  /** The costs of each function. */
  get functions() {
    const { costs, tree, profile } = this;
    return this.memo.get("functions", [costs], () =>
      costs.group(tree.func, profile.functions.length, null),
    );
  }

  /**
   * The function whose details are shown. Until the reader picks one, it is the match with the
   * largest total cost, or else the function with the largest self cost.
   */
  get detailed() {
    const { functions, search, profile } = this;
    const picked = functions.find(({ key }) => key === this.func);
    if (picked) return picked;
    const part = search ? "total" : "self";
    /** @param {import("./costs.js").Group} group */
    const rank = ({ [part]: cost }) => (profile.isComparison ? Math.abs(cost.change) : cost.weight);
    const candidates = search ? functions.filter(({ key }) => search.matches[key]) : functions;
    if (!candidates.length) return null;
    return candidates.reduce((top, next) => (rank(next) > rank(top) ? next : top));
  }

  /** @param {number} func */
  name(func) {
    if (func < 0) return "all";
    const { name, shortName } = this.profile.functions[func];
    return this.state.templates ? name : shortName;
  }

  /**
   * What the cost of a box is. In an inverted graph that is part of the first row's.
   * @param {Box} box
   */
  costTitle(box) {
    const { inverted, callersOf } = box.graph;
    if (!inverted || !box.parent) return "Total";
    const title = callersOf < 0 ? "Self" : "Total";
    return box.depth === 1 ? title : `${title} of ${clip(this.name(box.path[0]), 40)}`;
  }

  /** @param {number} weight */
  amount(weight) {
    return formatCost(weight, this.nanoseconds);
  }

  /**
   * Of everything that passes the filters.
   * @param {Cost} cost
   */
  share(cost) {
    return cost.weight / (this.costs.whole.weight || 1);
  }

  /**
   * The class that colours a change.
   * @param {Cost} cost
   */
  verdict(cost) {
    if (!this.costs.isSignificant(cost)) return "faint";
    return cost.change > 0 ? "slower" : "faster";
  }

  /** @param {Cost} cost */
  describe(cost) {
    if (!this.profile.isComparison) {
      const samples = `${formatCount(cost.samples)} sample${cost.samples === 1 ? "" : "s"}`;
      return `${formatPercent(this.share(cost))} · ${this.amount(cost.weight)} · ${samples}`;
    }
    const sides = `${this.amount(cost.baseWeight)} → ${this.amount(cost.weight)}`;
    const change = formatSigned(cost.change, this.nanoseconds);
    const noise = this.costs.isSignificant(cost) ? "" : " · within noise";
    return `${sides} · ${change} · ${formatGrowth(cost.baseWeight, cost.weight)}${noise}`;
  }
}
