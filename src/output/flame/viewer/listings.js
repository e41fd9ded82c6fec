// Reads the instructions that listings.c wrote into the page, and works out what each costs.
import { rowsWithin } from "./costs.js";
import { byId } from "./dom.js";

/** As enum us_annotation_row_kind. */
export const LineKind = { PIECE: 0, SOURCE: 1, INSTRUCTION: 2, GAP: 3 };

/**
 * @typedef {object} Listing
 * @property {number} func
 * @property {string[]} notes Why it has no rows, or no source.
 * @property {[number, string, string?, number?][]} rows A kind and a text; for an instruction also
 *   its address, and the row that it jumps to or else -1.
 * @property {number[]} charges In pairs: a step through the rows of samples, and a row of the
 *   listing that their stack passes, with a low bit that is set if it ends there.
 */

/** By function. */
export function readListings() {
  /** @type {Listing[]} */
  const listings = JSON.parse(byId("profile-code").textContent ?? "");
  return new Map(listings.map((listing) => [listing.func, listing]));
}

/**
 * The weights of each row and of the whole function, in the samples that pass the filters.
 * @param {import("./view.js").View} view @param {Listing} listing
 */
export function listingCosts({ profile, event, threads, range }, { rows: lines, charges }) {
  const { rows } = profile;
  const { weight } = range ? rowsWithin(profile, range) : rows;
  const total = new Float64Array(lines.length);
  const self = new Float64Array(lines.length);
  let whole = 0;
  for (let at = 0, row = 0; at < charges.length; at += 2) {
    row += charges[at];
    if (rows.event[row] !== event || !threads[rows.thread[row]]) continue;
    if (at === 0 || charges[at]) whole += weight[row];
    total[charges[at + 1] >>> 1] += weight[row];
    if (charges[at + 1] & 1) self[charges[at + 1] >>> 1] += weight[row];
  }
  return { total, self, whole };
}
