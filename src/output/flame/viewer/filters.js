// The menus of events, processes and threads.
import { rowsWithin } from "./costs.js";
import { byId } from "./dom.js";
import { formatPercent } from "./format.js";
import { Memo } from "./view.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {{value: string, label: string, weight: number}} Choice */
/** @typedef {{pid: number, tid: number, name: string, weight: number}} BusyThread */

/**
 * The threads that have samples of the shown event in the range, the busiest first. Those that are
 * chosen stay, so that the menus can show them.
 * @param {View} view
 */
function busyThreads({ profile, event, range, state }) {
  const { rows, text, isComparison } = profile;
  const { weight } = range ? rowsWithin(profile, range) : rows;
  const weights = new Float64Array(text.threads.length);
  for (let row = 0; row < rows.count; row++) {
    if (isComparison || rows.event[row] === event) weights[rows.thread[row]] += weight[row];
  }
  /** @param {BusyThread} thread */
  const isChosen = ({ pid, tid, name }) =>
    state.thread ? [String(tid), `=${name}`].includes(state.thread) : state.process === String(pid);
  return text.threads
    .map((thread, index) => ({ ...thread, weight: weights[index] }))
    .filter((thread) => thread.weight > 0 || isChosen(thread))
    .sort((left, right) => right.weight - left.weight);
}

/**
 * One choice for each value, labelled after its busiest thread.
 * @param {BusyThread[]} threads
 * @param {(thread: BusyThread) => [string, string]} describe Gives the value and the label.
 */
function threadChoices(threads, describe) {
  /** @type {Map<string, Choice>} */
  const choices = new Map();
  let whole = 0;
  for (const thread of threads) {
    const [value, label] = describe(thread);
    const choice = choices.get(value) ?? { value, label, weight: 0 };
    choice.weight += thread.weight;
    whole += thread.weight;
    choices.set(value, choice);
  }
  whole ||= 1;
  return [...choices.values()]
    .sort((left, right) => right.weight - left.weight)
    .map(({ value, label, weight }) => [value, `${label} · ${formatPercent(weight / whole)}`]);
}

/** @param {string} id */
function menuById(id) {
  return /** @type {HTMLSelectElement} */ (byId(id));
}

/** @param {string} id @param {string[][]} choices Values and labels. @param {boolean} isUseful */
function fillMenu(id, choices, isUseful) {
  const options = document.createDocumentFragment();
  for (const [value, label] of choices) options.append(new Option(label, value));
  menuById(id).replaceChildren(options);
  menuById(id).hidden = !isUseful;
}

export class Filters {
  /** @param {View} view @param {import("./state.js").Change} change */
  constructor({ profile }, change) {
    this.memo = new Memo();
    const sampled = [...new Set(profile.rows.event)].sort((left, right) => left - right);
    const { eventLinks, text } = profile;
    const events = sampled.map((event) => [eventLinks[event], text.events[event].name]);
    fillMenu("event", events, events.length > 1 && !profile.isComparison);
    menuById("event").onchange = () => change({ event: menuById("event").value });
    menuById("process").onchange = () => change({ process: menuById("process").value, thread: "" });
    menuById("thread").onchange = () => change({ thread: menuById("thread").value });
  }

  /** @param {View} view */
  show(view) {
    const { event, state } = view;
    // Ids mean nothing across two recordings.
    const hasIds = !view.profile.isComparison;
    const needs = [event, state.range, state.process, state.thread];
    const threads = this.memo.get("threads", needs, () => busyThreads(view));
    this.memo.get("process menu", needs, () => {
      const processes = threadChoices(threads, ({ pid, name }) => [String(pid), `${name} ${pid}`]);
      fillMenu("process", [["", "All processes"], ...processes], hasIds);
    });
    this.memo.get("thread menu", needs, () => {
      const kept = threads.filter(({ pid }) => ["", String(pid)].includes(state.process));
      const names = threadChoices(kept, ({ name }) => [`=${name}`, `Named ${name}`]);
      const ids = threadChoices(kept, ({ tid, name }) => [String(tid), `${name} ${tid}`]);
      const choices = [...(names.length > 1 ? names : []), ...(hasIds ? ids : [])];
      fillMenu("thread", [["", "All threads"], ...choices], choices.length > 0);
    });
    menuById("event").value = view.profile.eventLinks[event];
    menuById("process").value = state.process;
    menuById("thread").value = state.thread;
  }
}
