// The graph on the screen: scrolling, the pointer, and a cursor for the keyboard.
import { byId, prepareCanvas } from "./dom.js";
import { Layout, ROW_HEIGHT } from "./layout.js";
import { Matches } from "./matches.js";
import { Painter } from "./paint.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {import("./box.js").Box} Box */
/** @typedef {import("./view.js").View} View */

const CALLERS_IN_SIGHT = 3;
/** In pixels. Stepping to a match that is narrower zooms in. */
const NARROWEST_MATCH = 8;

export class Flame {
  /** @param {View} view @param {import("./state.js").Change} change */
  constructor(view, change) {
    this.view = view;
    this.change = change;
    this.scroller = byId("graph");
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("flame"));
    this.layout = new Layout(view.root, 0);
    /** @type {?Box} */
    this.hovered = null;
    /** @type {?Box} */
    this.cursor = null;
    /** @type {?Matches} */
    this.matches = null;

    this.scroller.onscroll = () => {
      this.hover(null);
      this.draw();
    };
    this.canvas.onmousemove = (event) => this.hover(event);
    this.canvas.onmouseleave = () => this.hover(null);
    this.canvas.onclick = (event) => this.zoomTo(this.boxUnder(event));
    new ResizeObserver(() => {
      const { clientWidth, clientHeight } = this.scroller;
      if (clientWidth === this.layout.width && clientHeight === this.canvas.clientHeight) return;
      this.draw();
    }).observe(this.scroller);
  }

  /** @param {View} view */
  show(view) {
    const { focus, root } = view;
    const old = this.layout.focus;
    this.view = view;
    if (focus !== old) {
      this.cursor = this.cursor && focus;
      this.hovered = null;
      hideTooltip();
      this.layout = new Layout(focus, this.scroller.clientWidth);
      if (root.graph.inverted !== old.graph.inverted || String(focus.path) !== String(old.path)) {
        this.scrollTo(Math.max(0, focus.depth - CALLERS_IN_SIGHT) * ROW_HEIGHT);
      }
    }
    if (view.search !== this.matches?.search || focus !== this.matches.focus) this.matches = null;
    byId("match-counter").textContent = this.matches?.counter ?? "";
    byId("empty").hidden = !root.total.isZero;
    this.draw();
  }

  /**
   * Lays out a screen past what would be in sight at `top`.
   * @param {number} top
   */
  reach(top) {
    const { clientWidth, clientHeight } = this.scroller;
    if (this.layout.width !== clientWidth) this.layout = new Layout(this.view.focus, clientWidth);
    this.layout.extendTo((top + 2 * clientHeight) / ROW_HEIGHT);
    byId("graph-extent").style.height = `${(this.layout.rows.length + 1) * ROW_HEIGHT}px`;
    byId("graph-extent").style.minHeight = this.canvas.style.height = `${clientHeight}px`;
  }

  /** @param {number} top */
  scrollTo(top) {
    this.reach(top);
    this.scroller.scrollTop = top;
  }

  draw() {
    this.reach(this.scroller.scrollTop);
    const { clientWidth, clientHeight } = this.scroller;
    const top = Math.round(this.scroller.scrollTop);
    const context = prepareCanvas(this.canvas, clientWidth, clientHeight);
    const painter = new Painter(context, this.view);
    const first = Math.floor(top / ROW_HEIGHT);
    this.layout.rows.slice(first, first + clientHeight / ROW_HEIGHT + 2).forEach((row, index) => {
      for (const tile of row) painter.paint(tile, (first + index) * ROW_HEIGHT - top);
    });
    this.point();
  }

  /** Outlines and describes the box under the pointer or the cursor, without drawing again. */
  point() {
    const pointed = this.hovered ?? this.cursor;
    const tile = pointed && this.layout.tileOf(pointed);
    const outline = byId("outline");
    outline.hidden = !tile;
    if (tile) {
      outline.style.left = `${Math.round(tile.left)}px`;
      outline.style.top = `${tile.box.depth * ROW_HEIGHT}px`;
      outline.style.width = `${Math.round(tile.width) - 1}px`;
      outline.style.height = `${ROW_HEIGHT - 1}px`;
    }
    const box = pointed ?? this.view.focus;
    const title = this.view.costTitle(box);
    const cost = this.view.describe(box.total) + (title === "Total" ? "" : ` · ${title}`);
    const status = `${this.view.name(box.func)}: ${cost}`;
    if (byId("status").textContent !== status) byId("status").textContent = status;
  }

  /** @param {MouseEvent} event */
  boxUnder(event) {
    return this.layout.boxAt(event.offsetX, event.offsetY + this.scroller.scrollTop);
  }

  /** @param {?MouseEvent} event */
  hover(event) {
    const box = event && this.boxUnder(event);
    if (event && box) showTooltip(this.view, box, event, box !== this.hovered);
    else hideTooltip();
    if (box === this.hovered) return;
    this.hovered = box;
    this.canvas.style.cursor = box ? "pointer" : "";
    this.point();
  }

  /** @param {?Box} box */
  zoomTo(box) {
    const { links } = this.view.profile;
    if (box) this.change({ zoom: links.toPath(box.path), func: links.to(box.func) });
  }

  /** @param {?Box | undefined} box */
  moveCursor(box) {
    if (!box) return;
    this.cursor = box;
    this.hover(null);
    const { scrollTop, clientHeight } = this.scroller;
    const top = box.depth * ROW_HEIGHT;
    this.scrollTo(Math.min(top, Math.max(scrollTop, top + 2 * ROW_HEIGHT - clientHeight)));
    this.point();
  }

  /** @param {number} across @param {number} down */
  step(across, down) {
    const from = this.cursor ?? this.view.focus;
    const row = this.layout.boxesAt(from.depth + down);
    if (down > 0) this.moveCursor(row.find((box) => box.parent === from));
    else this.moveCursor(down < 0 ? from.parent : row[row.indexOf(from) + across]);
  }

  /** @param {1 | -1} direction */
  stepToMatch(direction) {
    const { search, focus, profile } = this.view;
    if (!search) return;
    const matches = (this.matches ??= new Matches(focus, search));
    const match = matches.step(direction, NARROWEST_MATCH / this.layout.width);
    if (!match) return;
    const zoom = profile.links.toPath(matches.focus.path);
    this.change({ zoom, func: profile.links.to(match.func) }, { gesture: "match", isOpen: true });
    this.moveCursor(match);
  }
}
