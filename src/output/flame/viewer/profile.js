// Reads the profile that page.c wrote into the page.
import { byId } from "./dom.js";
import { printable } from "./format.js";
import { Links } from "./links.js";
import { readListings } from "./listings.js";
import { Tree } from "./tree.js";

/** As enum us_call_kind. */
export const Kind = { USER: 0, KERNEL: 1, JIT: 2, THREAD: 3, BROKEN: 4 };
export const Mark = { INLINED: 1, GUESSED: 2, INFERRED: 4 };
/** In a comparison, the two recordings stand where events would. */
export const Side = { BEFORE: 0, AFTER: 1 };
/** As enum us_wait, whose other values are kinds of blocking. */
export const Wait = { NONE: 0, PREEMPTED: 1 };
export const TICKS_PER_SECOND = 1e6;
export const NANOSECONDS_PER_TICK = 1e9 / TICKS_PER_SECOND;

/**
 * @typedef {object} Problem
 * @property {number} recording
 * @property {string} reason
 * @property {string} root What its stacks hang under.
 * @property {?string} binary
 * @property {number} samples
 * @property {string} advice
 */

/**
 * @typedef {object} Recording
 * @property {string} name
 * @property {?string} arch
 * @property {?string} start The time of day of the first sample.
 * @property {number} lost
 * @property {boolean} complete
 */

/**
 * @typedef {object} ProfileText
 * @property {string[]} checks What `unspool check` prints, for each side.
 * @property {Problem[]} problems The largest first.
 * @property {Recording[]} recordings One for each side.
 * @property {{side: number, scale: number}[]} runs Empty unless a side has several.
 * @property {number} spreadFactor
 * @property {boolean} inverted
 * @property {{name: string, nanoseconds: boolean, uncertainty: number}[]} events
 * @property {number} event The one to show first.
 * @property {number} wakerEvent Negative if there are no wakers.
 * @property {{run: number, pid: number, tid: number, name: string}[]} threads
 * @property {string[]} strings
 * @property {(string | 0)[]} shortNames
 * @property {boolean} normalized
 * @property {number} noiseSigmas
 */

/** @typedef {{name: string, shortName: string, binary: string, kind: number, wait: number}} Func */

class Numbers {
  /** @param {string} base64 */
  constructor(base64) {
    this.bytes = atob(base64);
    this.at = 0;
  }

  next() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.bytes.charCodeAt(this.at++);
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
  }

  /** A difference, with its sign in the lowest bit. */
  step() {
    const value = this.next();
    return value & 1 ? (1 - value) / 2 : value / 2;
  }
}

/** @param {Numbers} numbers @param {ProfileText} text @returns {Func[]} */
function readFunctions(numbers, text) {
  return Array.from({ length: numbers.next() }, (_, index) => {
    const name = text.strings[numbers.next()];
    const shortName = text.shortNames[index];
    return {
      name,
      shortName: shortName ? printable(shortName) : name,
      binary: text.strings[numbers.next()],
      kind: numbers.next(),
      wait: numbers.next(),
    };
  });
}

/**
 * A site is a line of a function, with the marks of its frame.
 * @param {Numbers} numbers
 */
function readSites(numbers) {
  const count = numbers.next();
  const sites = {
    func: new Int32Array(count),
    file: new Int32Array(count),
    line: new Uint32Array(count),
    marks: new Uint8Array(count),
  };
  for (let site = 0; site < count; site++) {
    sites.func[site] = numbers.next();
    sites.file[site] = numbers.next();
    sites.line[site] = numbers.next();
    sites.marks[site] = numbers.next();
  }
  return sites;
}

/** @param {Numbers} numbers */
function readNodes(numbers) {
  const count = numbers.next();
  const site = new Int32Array(count).fill(-1);
  const parent = new Int32Array(count).fill(-1);
  for (let node = 1; node < count; node++) {
    const word = numbers.next();
    let above = node - 1;
    for (let levels = word & 1 ? numbers.next() : 0; levels > 0; levels--) above = parent[above];
    site[node] = word >>> 1;
    parent[node] = above;
  }
  return { site, parent };
}

/**
 * A row is the samples of one event in one thread that have one stack.
 * @param {Numbers} numbers
 */
function readRows(numbers) {
  const count = numbers.next();
  const rows = {
    count,
    node: new Int32Array(count),
    thread: new Int32Array(count),
    event: new Int32Array(count),
    samples: new Float64Array(count),
    weight: new Float64Array(count),
    wait: new Uint8Array(count),
    /** Whether its samples stand for the time up to theirs, and not for an instant. */
    spans: new Uint8Array(count),
  };
  for (let row = 0; row < count; row++) {
    rows.node[row] = numbers.next();
    rows.thread[row] = numbers.next();
    rows.event[row] = numbers.next();
    rows.samples[row] = numbers.next();
    rows.weight[row] = numbers.next();
    const word = numbers.next();
    rows.wait[row] = word >>> 1;
    rows.spans[row] = word & 1;
  }
  return rows;
}

/**
 * A moment is one sample.
 * @param {Numbers} numbers
 */
function readMoments(numbers) {
  const count = numbers.next();
  const ticks = new Float64Array(count);
  const weights = new Float64Array(count);
  const rows = new Int32Array(count);
  let tick = 0;
  let weight = 0;
  let lastTick = 0;
  for (let moment = 0; moment < count; moment++) {
    ticks[moment] = tick += numbers.step();
    weights[moment] = weight += numbers.step();
    rows[moment] = numbers.next();
    if (tick > lastTick) lastTick = tick;
  }
  return { count, tick: ticks, weight: weights, row: rows, lastTick };
}

export class Profile {
  constructor() {
    /** @type {ProfileText} */
    const text = JSON.parse(byId("profile-text").textContent ?? "");
    text.strings = text.strings.map(printable);
    for (const named of [...text.recordings, ...text.events, ...text.threads]) {
      named.name = printable(named.name);
    }
    this.text = text;
    /** What a link calls each event: its name, numbered if an earlier one has the same. */
    this.eventLinks = text.events.map(({ name }, index) =>
      text.events.findIndex((event) => event.name === name) < index ? `${name}#${index}` : name,
    );
    this.isComparison = text.recordings.length > 1;

    const numbers = new Numbers(byId("profile-numbers").textContent ?? "");
    this.functions = readFunctions(numbers, text);
    this.links = new Links(this.functions);
    this.sites = readSites(numbers);
    const nodes = readNodes(numbers);
    this.rows = readRows(numbers);
    this.moments = readMoments(numbers);
    this.listings = readListings();
    this.tree = new Tree(this, nodes.site, nodes.parent, this.rows.node);
  }

  /**
   * The part of a moment's weight that falls in a range of ticks, whose end is left out.
   * @param {number} moment @param {[number, number]} range
   */
  weightWithin(moment, range) {
    const end = this.moments.tick[moment];
    const weight = this.moments.weight[moment];
    if (!this.rows.spans[this.moments.row[moment]]) {
      return end >= range[0] && end < range[1] ? weight : 0;
    }
    const before = Math.max(0, (range[0] - end) * NANOSECONDS_PER_TICK + weight);
    const after = Math.max(0, (end - range[1]) * NANOSECONDS_PER_TICK);
    return Math.max(0, weight - before - after);
  }

  /**
   * False for the roots that name a thread or a reason.
   * @param {number} func
   */
  isCode(func) {
    return func >= 0 && this.functions[func].kind < Kind.THREAD;
  }
}
