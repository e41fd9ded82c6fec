// Everything that the reader chose, kept in the fragment of the URL.

/** The defaults also give each field's type. Empty values mean "none". */
const DEFAULT_STATE = {
  event: "",
  process: "",
  /** An id, or "=" and a name. */
  thread: "",
  /** In seconds from the first sample: "FROM-TO". */
  range: "",
  search: "",
  /** Functions from the root down, spelled as in links.js. */
  zoom: "",
  func: "",
  /** The graph is of this function's callers. */
  callers: "",
  /** This function's instructions are shown. */
  code: "",
  /** A column of the table of functions, and one of source lines; after a "-" when reversed. */
  sort: "",
  lineSort: "",
  theme: "",
  invert: false,
  before: false,
  inlined: true,
  threads: true,
  templates: false,
  table: true,
};

/** @typedef {typeof DEFAULT_STATE} State */
/**
 * The changes of one gesture, such as typing or a drag, are one step of the history. It goes on
 * after a change that is open, or passing: one of a quick series.
 * @typedef {{gesture?: string, isOpen?: boolean, passing?: boolean}} Manner
 * @typedef {(changes: Partial<State>, manner?: Manner) => void} Change
 */

/** @param {Partial<State>} choices What the page was made to start with. */
export function setDefaults(choices) {
  Object.assign(DEFAULT_STATE, choices);
}

/** @returns {State} */
export function readState() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  /** @type {Record<string, string | boolean>} */
  const state = { ...DEFAULT_STATE };
  for (const [key, standard] of Object.entries(DEFAULT_STATE)) {
    const text = parameters.get(key);
    if (text !== null) state[key] = typeof standard === "string" ? text : text === "1";
  }
  return /** @type {State} */ (state);
}

/**
 * Returns whether the address has changed.
 * @param {State} state @param {boolean} isStep The Back button undoes it.
 */
export function writeState(state, isStep) {
  const parameters = new URLSearchParams();
  for (const [key, value] of Object.entries(state)) {
    if (value === DEFAULT_STATE[/** @type {keyof State} */ (key)]) continue;
    parameters.set(key, String(typeof value === "boolean" ? Number(value) : value));
  }
  if (String(parameters) === location.hash.slice(1)) return false;
  try {
    history[isStep ? "pushState" : "replaceState"](null, "", `#${parameters}`);
  } catch {
    // A sandboxed frame has no address to change; the view works without one.
  }
  return true;
}
