// Draws the rows of a layout that are in sight.
import { ROW_HEIGHT } from "./layout.js";

/** @typedef {import("./layout.js").Tile} Tile */
/** @typedef {import("./view.js").View} View */

const LABEL_INSET = 4;
const NARROWEST_LABEL = 22;

/**
 * As much of a name as fits. Scopes go first, since the end says the most.
 * @param {CanvasRenderingContext2D} context @param {string} name @param {number} room
 */
function fitLabel(context, name, room) {
  const surelyTooLong = room / 3;
  /** @param {string} text */
  const fits = (text) => text.length < surelyTooLong && context.measureText(text).width <= room;
  while (!fits(name)) {
    const scope = /^[^<]*?(<>)?::/.exec(name);
    if (!scope) {
      let text = name.slice(0, surelyTooLong);
      text = text.slice(0, (text.length * room) / context.measureText(text).width);
      while (text && !fits(`${text}…`)) text = text.slice(0, -1);
      return text.length > 1 ? `${text}…` : "";
    }
    name = name.slice(scope[0].length);
  }
  return name;
}

/** @param {CanvasRenderingContext2D} context @param {string} colour */
function stripePattern(context, colour) {
  const tile = document.createElement("canvas");
  tile.width = tile.height = 6;
  const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
  pen.fillStyle = colour;
  for (let x = 0; x < 12; x++) pen.fillRect((x + Math.floor(x / 6)) % 6, 5 - (x % 6), 1, 1);
  return context.createPattern(tile, "repeat") ?? colour;
}

export class Painter {
  /** @param {CanvasRenderingContext2D} context @param {View} view */
  constructor(context, view) {
    this.context = context;
    this.view = view;
    this.stripes = stripePattern(context, view.palette.stripe);
  }

  /** @param {Tile} tile @param {number} top */
  paint({ box, left, width, isRest }, top) {
    const { context, view } = this;
    const { palette, search, focus } = view;
    const x = Math.round(left * devicePixelRatio) / devicePixelRatio;
    const right = Math.round((left + width) * devicePixelRatio) / devicePixelRatio;
    const across = right - x - (width > 3 ? 1 : 0);
    const height = ROW_HEIGHT - 1;
    if (isRest) {
      context.fillStyle = palette.muted;
      context.fillRect(x, top, across, height);
      return;
    }
    const matches = search?.matches[box.func];
    const recedes = !matches && (search !== null || box.depth < focus.depth);
    context.globalAlpha = recedes ? 0.5 : 1;
    context.fillStyle = matches ? palette.match : palette.ofBox(box);
    context.fillRect(x, top, across, height);
    const striped = box.guessed + box.inferred;
    if (striped) {
      context.fillStyle = this.stripes;
      context.fillRect(x, top, (across * striped) / box.size, height);
    }
    context.globalAlpha = recedes ? 0.85 : 1;
    if (across >= NARROWEST_LABEL) {
      context.fillStyle = palette.text;
      const label = fitLabel(context, view.name(box.func), across - 1.5 * LABEL_INSET);
      context.fillText(label, x + LABEL_INSET, top + height / 2 + 0.5);
    }
    context.globalAlpha = 1;
    if (view.matchedCosts && !matches) {
      context.fillStyle = palette.match;
      context.fillRect(x, top + height - 2, across * box.shareIn(view.matchedCosts), 2);
    }
    if (box.func >= 0 && box.func === view.func && across > 3) {
      context.strokeStyle = palette.accent;
      context.strokeRect(x + 0.5, top + 0.5, Math.max(across - 1, 1), height - 1);
    }
  }
}
