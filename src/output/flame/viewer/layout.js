// Where the boxes go at one zoom and width. Rows are laid out as scrolling reaches them.

/** @typedef {import("./box.js").Box} Box */

export const ROW_HEIGHT = 17;
const NARROWEST_BOX = 1;

/**
 * A box, or with `isRest` all the children of one that are too narrow to draw.
 * @typedef {{box: Box, left: number, width: number, isRest: boolean}} Tile
 */

export class Layout {
  /** @param {Box} focus It fills the width, as do the boxes above it. @param {number} width */
  constructor(focus, width) {
    this.focus = focus;
    this.width = width;
    /** @type {Tile[][]} */
    this.rows = [];
    for (let box = /** @type {?Box} */ (focus); box; box = box.parent) {
      this.rows.push([{ box, left: 0, width, isRest: false }]);
    }
    this.rows.reverse();
    this.isComplete = false;
  }

  /** @param {number} rowCount */
  extendTo(rowCount) {
    while (!this.isComplete && this.rows.length < rowCount) {
      const row = this.rows[this.rows.length - 1].flatMap((tile) => this.below(tile));
      if (row.length) this.rows.push(row);
      else this.isComplete = true;
    }
  }

  /** @param {Tile} tile */
  below({ box: parent, isRest }) {
    /** @type {Tile[]} */
    const tiles = [];
    const scale = this.width / this.focus.size;
    const children = isRest ? [] : parent.children;
    for (const box of children) {
      const left = (box.start - this.focus.start) * scale;
      if (box.size * scale >= NARROWEST_BOX) {
        tiles.push({ box, left, width: box.size * scale, isRest: false });
        continue;
      }
      const last = children[children.length - 1];
      const width = (last.start + last.size - box.start) * scale;
      tiles.push({ box: parent, left, width, isRest: true });
      break;
    }
    return tiles;
  }

  /** @param {number} depth */
  boxesAt(depth) {
    this.extendTo(depth + 1);
    return (this.rows[depth] ?? []).filter((tile) => !tile.isRest).map((tile) => tile.box);
  }

  /** @param {Box} box */
  tileOf(box) {
    return this.rows[box.depth]?.find((tile) => tile.box === box);
  }

  /** @param {number} x @param {number} y */
  boxAt(x, y) {
    const row = this.rows[Math.floor(y / ROW_HEIGHT)] ?? [];
    const tile = row.find(({ left, width }) => x >= left && x < left + width);
    return tile && !tile.isRest ? tile.box : null;
  }
}
