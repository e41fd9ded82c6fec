// Everything that the reader chose, kept in the fragment of the URL.

/** The defaults also give each field's type. Negative and empty values mean "none". */
const DEFAULT_STATE = {
  event: -1,
  process: "",
  /** An id, or "=" and a name. */
  thread: "",
  /** In seconds from the first sample: "FROM-TO". */
  range: "",
  search: "",
  /** Function numbers from the root down, joined by dots. */
  zoom: "",
  func: -1,
  /** A column of the table; after a "-" when the order is reversed. */
  sort: "",
  theme: "",
  invert: false,
  before: false,
  inlined: true,
  threads: true,
  templates: false,
  table: true,
};

/** @typedef {typeof DEFAULT_STATE} State */
/** @typedef {(changes: Partial<State>, options?: {passing?: boolean}) => void} Change */

/** @returns {State} */
export function readState() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  /** @type {Record<string, string | number | boolean>} */
  const state = { ...DEFAULT_STATE };
  for (const [key, standard] of Object.entries(DEFAULT_STATE)) {
    const text = parameters.get(key);
    if (text === null) continue;
    if (typeof standard === "string") state[key] = text;
    else if (typeof standard === "boolean") state[key] = text === "1";
    else if (/^\d+$/.test(text)) state[key] = Number(text);
  }
  return /** @type {State} */ (state);
}

/** @param {State} state @param {boolean} isStep The Back button undoes it. */
export function writeState(state, isStep) {
  const parameters = new URLSearchParams();
  for (const [key, value] of Object.entries(state)) {
    if (value === DEFAULT_STATE[/** @type {keyof State} */ (key)]) continue;
    parameters.set(key, String(typeof value === "boolean" ? Number(value) : value));
  }
  if (String(parameters) === location.hash.slice(1)) return;
  try {
    history[isStep ? "pushState" : "replaceState"](null, "", `#${parameters}`);
  } catch {
    // A sandboxed frame has no address to change; the view works without one.
  }
}
