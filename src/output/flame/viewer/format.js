// Numbers and names as people read them.

const TIME_UNITS = [" ns", " µs", " ms", " s"];
const COUNT_UNITS = ["", " k", " M", " G", " T", " P", " E"];

/**
 * Makes control characters visible, and those that reorder text.
 * @param {string} text
 */
export function printable(text) {
  return text.replace(/[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, (character) => {
    const hex = character.charCodeAt(0).toString(16);
    return character < "\x80" ? `\\x${hex.padStart(2, "0")}` : `\\u${hex.padStart(4, "0")}`;
  });
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1) || path;
}

/** @param {string} text @param {number} length */
export function clip(text, length) {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}

/** @param {number} count */
export function formatCount(count) {
  return count.toFixed(0).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** @param {number} share */
export function formatPercent(share) {
  return `${(100 * share).toFixed(2)}%`;
}

/**
 * Three significant digits and a unit.
 * @param {number} cost
 * @param {boolean} nanoseconds
 */
export function formatCost(cost, nanoseconds) {
  const units = nanoseconds ? TIME_UNITS : COUNT_UNITS;
  if (Math.abs(cost) < 0.5) return "0";
  let unit = 0;
  for (; Math.abs(cost) >= 999.5 && unit < units.length - 1; unit++) cost /= 1000;
  const decimals = unit === 0 || Math.abs(cost) >= 99.95 ? 0 : Math.abs(cost) >= 9.995 ? 1 : 2;
  return cost.toFixed(decimals) + units[unit];
}

/** @param {number} change @param {boolean} nanoseconds */
export function formatSigned(change, nanoseconds) {
  return (change >= 0.5 ? "+" : "") + formatCost(change, nanoseconds);
}

/** @param {number} before @param {number} after */
export function formatGrowth(before, after) {
  if (Math.abs(after - before) < 0.5) return "0.0%";
  if (!before || !after) return before ? "gone" : "new";
  const growth = (100 * (after - before)) / before;
  return `${growth > 0 ? "+" : ""}${growth.toFixed(growth < 999.95 ? 1 : 0)}%`;
}
