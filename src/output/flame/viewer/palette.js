// The colours of the canvases. User code is warm, with a hue for each binary.
import { Kind, Wait } from "./profile.js";

/** @typedef {import("./box.js").Box} Box */

const USER_HUES = [30, 47, 21, 58, 38];
const Hue = { KERNEL: 214, JIT: 125, BROKEN: 348, SLOWER: 6, FASTER: 213 };
const WaitHue = { BLOCKED: 180, PREEMPTED: 258 };

/**
 * A number from 0 to 1 that depends on the text alone.
 * @param {string} text
 */
function scatter(text) {
  let hash = 0;
  for (let i = 0; i < Math.min(text.length, 64); i++) {
    hash = Math.imul(hash ^ text.charCodeAt(i), 0x9e3779b1);
  }
  return (hash >>> 8) / 2 ** 24;
}

/**
 * The binaries that ran the most get the hues that are easiest to tell apart.
 * @param {import("./profile.js").Profile} profile
 */
function binaryHues({ functions, rows, tree }) {
  const samples = new Float64Array(functions.length);
  rows.node.forEach((node, row) => (samples[tree.func[node]] += rows.samples[row]));
  /** @type {Map<string, number>} */
  const binaries = new Map();
  functions.forEach(({ binary, kind }, func) => {
    if (kind === Kind.USER) binaries.set(binary, (binaries.get(binary) ?? 0) + samples[func]);
  });
  const ranked = [...binaries].sort((left, right) => right[1] - left[1]);
  return new Map(ranked.map(([binary], rank) => [binary, USER_HUES[rank % USER_HUES.length]]));
}

export class Palette {
  /** @param {import("./profile.js").Profile} profile @param {boolean} dark */
  constructor(profile, dark) {
    this.profile = profile;
    this.dark = dark;
    this.text = dark ? "#f1f3f6" : "#1b1f24";
    this.faint = dark ? "#96a0ae" : "#626b77";
    this.neutral = dark ? "#363d48" : "#dde1e7";
    this.muted = dark ? "#262b33" : "#eceef2";
    this.veil = dark ? "#14171cb8" : "#ffffffb8";
    this.stripe = dark ? "#14171c99" : "#ffffffbb";
    this.accent = dark ? "#82b4ff" : "#1f63c6";
    this.match = dark ? "#a83cc4" : "#d97bf0";
    this.activity = this.tint(USER_HUES[0], 0.9);
    this.blocked = this.tint(WaitHue.BLOCKED, 0.8);
    this.preempted = this.tint(WaitHue.PREEMPTED, 0.6);
    this.hasWaits = profile.functions.some(({ wait }) => wait !== Wait.NONE);
    /** Two for each function: as called, and inlined. Filled in on first use. */
    this.colours = new Array(2 * profile.functions.length).fill("");
    this.binaryHues = binaryHues(profile);
  }

  /** @param {number} hue @param {number} strength From 0, near the background, to 1. */
  tint(hue, strength) {
    // Green glares at the saturation that suits the other hues.
    const glare = hue === Hue.JIT || hue === WaitHue.BLOCKED ? 30 : 0;
    return this.dark
      ? `hsl(${hue}, ${22 + (44 - glare) * strength}%, ${20 + 19 * strength}%)`
      : `hsl(${hue}, ${72 - glare + 14 * strength}%, ${93 - 29 * strength}%)`;
  }

  /** @param {number} func @param {boolean} inlined @returns {string} */
  ofFunction(func, inlined) {
    if (func < 0) return this.neutral;
    const slot = 2 * func + Number(inlined);
    return this.colours[slot] || (this.colours[slot] = this.mix(func, inlined));
  }

  /** @param {number} func @param {boolean} inlined */
  mix(func, inlined) {
    const { kind, binary, name, wait } = this.profile.functions[func];
    if (wait !== Wait.NONE) return wait === Wait.PREEMPTED ? this.preempted : this.blocked;
    if (kind === Kind.THREAD) return this.neutral;
    const hue = [this.binaryHues.get(binary) ?? 0, Hue.KERNEL, Hue.JIT, 0, Hue.BROKEN][kind];
    return this.tint(hue, (inlined ? 0.2 : 0.72) + (inlined ? 0.12 : 0.24) * scatter(name));
  }

  /** @param {Box} box */
  ofBox(box) {
    if (!this.profile.isComparison) return this.ofFunction(box.func, box.inlined > box.size / 2);
    const { total } = box;
    if (!box.graph.costs.isSignificant(total)) return this.neutral;
    const share = Math.abs(total.change) / Math.max(total.weight, total.baseWeight);
    return this.tint(total.change > 0 ? Hue.SLOWER : Hue.FASTER, 0.2 + 0.8 * share);
  }

  /** @returns {[string, string][]} Names and colours. */
  get legend() {
    const user = this.tint(USER_HUES[0], 0.85);
    if (this.profile.isComparison) {
      return [
        ["slower", this.tint(Hue.SLOWER, 0.85)],
        ["faster", this.tint(Hue.FASTER, 0.85)],
        ["within noise", this.neutral],
      ];
    }
    /** @type {[string, string][]} */
    const waits = [
      ["blocked", this.blocked],
      ["preempted", this.preempted],
    ];
    return [
      ...(this.hasWaits ? waits : []),
      ["user", user],
      ["inlined", this.tint(USER_HUES[0], 0.25)],
      ["kernel", this.tint(Hue.KERNEL, 0.85)],
      ["JIT", this.tint(Hue.JIT, 0.85)],
      ["guessed", user],
      ["broken", this.tint(Hue.BROKEN, 0.85)],
    ];
  }
}
