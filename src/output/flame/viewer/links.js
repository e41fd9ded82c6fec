// What a link calls a function. It goes by name, so that it holds when the page is made again.
import { baseName } from "./format.js";

/** @typedef {import("./profile.js").Func} Func */

const LONGEST_NAME = 80;
export const PATH_SEPARATOR = ";";

/** @param {string} name */
function shorten(name) {
  const plain = name.split(PATH_SEPARATOR).join(":");
  if (name.length <= LONGEST_NAME && plain === name) return name;
  let [low, high] = [0, 0];
  for (let i = 0; i < name.length; i++) {
    low = Math.imul(low ^ name.charCodeAt(i), 0x01000193);
    high = Math.imul(high ^ (low >>> 7), 0x9e3779b1);
  }
  const hash = [low, high].map((half) => (half >>> 0).toString(36)).join("");
  return `${plain.slice(0, LONGEST_NAME / 2)}~${hash}`;
}

/**
 * Ever more exact: the name, then with the binary's file name, then with all that tells two apart.
 * @param {Func} func
 */
function spellings({ name, binary, kind }) {
  return [name, `${name}@${baseName(binary)}`, `${name}@${binary}#${kind}`].map(shorten);
}

export class Links {
  /** @param {Func[]} functions */
  constructor(functions) {
    this.functions = functions;
    /** @type {?Map<string, number>} Negative where a spelling fits several functions. */
    this.known = null;
  }

  /**
   * Negative unless just one function is spelled so.
   * @param {string} link
   */
  find(link) {
    if (!this.known) {
      const known = (this.known = new Map());
      this.functions.forEach((func, number) => {
        for (const spelling of spellings(func)) {
          known.set(spelling, (known.get(spelling) ?? number) === number ? number : -1);
        }
      });
    }
    return this.known.get(link) ?? -1;
  }

  /**
   * The shortest spelling that fits no other function.
   * @param {number} func
   */
  to(func) {
    if (func < 0) return "";
    return spellings(this.functions[func]).find((link) => this.find(link) === func) ?? "";
  }

  /** @param {number[]} path */
  toPath(path) {
    return path.map((func) => this.to(func)).join(PATH_SEPARATOR);
  }
}
