// What follows from the state. Each part is worked out again only when something it needs changed.
import { Box } from "./box.js";
import { Costs } from "./costs.js";
import { formatCost, formatCount, formatGrowth, formatPercent, formatSigned } from "./format.js";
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
    this.state = state;
    const { events, event: firstEvent } = profile.text;
    const event = state.event in events && !profile.isComparison ? state.event : firstEvent;
    this.event = event;
    this.nanoseconds = events[event]?.nanoseconds ?? false;
    this.func = state.func in profile.functions ? state.func : -1;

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
    this.root = memo.get("root", [costs, state.invert, before], () =>
      Box.root({ costs, inverted: state.invert, before }),
    );
    this.focus = this.root.descend(state.zoom ? state.zoom.split(".").map(Number) : []);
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

  /** @param {number} func */
  name(func) {
    if (func < 0) return "all";
    const { name, shortName } = this.profile.functions[func];
    return this.state.templates ? name : shortName;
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
