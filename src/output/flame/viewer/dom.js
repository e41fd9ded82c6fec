// Builds elements. Names from a recording only ever become text nodes and attribute values.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} tag @param {string} className @param {(Node | string)[]} children */
export function element(tag, className, ...children) {
  const result = document.createElement(tag);
  if (className) result.className = className;
  result.append(...children);
  return result;
}

/** @param {string} colour */
export function swatch(colour) {
  const result = element("span", "swatch");
  result.style.backgroundColor = colour;
  return result;
}

/**
 * Runs a change to the page. If that takes away the element with the focus, the focus goes to the
 * one that now has its `data-place`, or else to another in its part of the page, or to the graph.
 * @param {() => void} change
 */
export function keepingFocus(change) {
  const before = document.activeElement;
  const place = before instanceof HTMLElement ? before.dataset.place : undefined;
  const region = before?.closest("#functions, #details, #timeline-strip");
  change();
  if (!before || before === document.body) return;
  /** @param {?Element | undefined} it @returns {it is HTMLElement} */
  const isUsable = (it) => Boolean(it?.getClientRects().length) && !it?.matches(":disabled");
  if (document.activeElement !== document.body && isUsable(document.activeElement)) return;
  const heirs = [
    place ? document.querySelector(`[data-place="${place}"]`) : null,
    region?.querySelector("[tabindex='0']"),
    region?.querySelector("[tabindex]"),
    byId("graph"),
  ];
  heirs.find(isUsable)?.focus();
}

export const CANVAS_FONT = "11px system-ui, sans-serif";

/**
 * Clears a canvas, and makes one unit of it one CSS pixel.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
  const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== across) canvas.width = across;
  if (canvas.height !== down) canvas.height = down;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = CANVAS_FONT;
  context.textBaseline = "middle";
  return context;
}

/**
 * Follows drags that start on an element.
 * @param {HTMLElement} target
 * @param {(start: PointerEvent) => (event: PointerEvent, done: boolean) => void} begin
 */
export function onDrag(target, begin) {
  target.onpointerdown = (start) => {
    if (start.button !== 0) return;
    const follow = begin(start);
    target.setPointerCapture(start.pointerId);
    target.onpointermove = (event) => follow(event, false);
    target.onpointerup = target.onpointercancel = (event) => {
      target.onpointermove = target.onpointerup = target.onpointercancel = null;
      follow(event, true);
    };
  };
}
