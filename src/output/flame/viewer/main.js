// Ties the parts together: a change of state makes a new view, which each part shows.
import { Code } from "./code.js";
import { Controls } from "./controls.js";
import { keepingFocus } from "./dom.js";
import { Filters } from "./filters.js";
import { Flame } from "./flame.js";
import { Panel } from "./panel.js";
import { Profile } from "./profile.js";
import { readState, setDefaults, writeState } from "./state.js";
import { Timeline } from "./timeline.js";
import { Memo, View } from "./view.js";

/** Milliseconds without a change after which typing or dragging counts as paused. */
const PAUSE = 150;

class Page {
  constructor() {
    this.profile = new Profile();
    setDefaults({ invert: this.profile.text.inverted });
    this.memo = new Memo();
    this.state = readState();
    this.frame = 0;
    this.timer = 0;
    /** The gesture that is going on, and whether the newest entry of the history is its own. */
    this.gesture = "";
    this.hasEntry = false;

    const view = new View(this.profile, this.state, this.memo);
    const change = this.change.bind(this);
    const flame = new Flame(view, change);
    this.panel = new Panel(change);
    this.filters = new Filters(view, change);
    this.parts = [new Controls(view, change, flame), new Timeline(view, change), flame];
    this.code = new Code(change);
    onhashchange = () => {
      this.state = readState();
      this.stopWaiting();
      this.gesture = "";
      this.showAll();
    };
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.showAll();
  }

  showGraph() {
    const view = new View(this.profile, this.state, this.memo);
    for (const part of this.parts) part.show(view);
    return view;
  }

  showAll() {
    keepingFocus(() => {
      const view = this.showGraph();
      this.filters.show(view);
      this.panel.show(view);
      this.code.show(view);
    });
  }

  stopWaiting() {
    cancelAnimationFrame(this.frame);
    clearTimeout(this.timer);
  }

  record() {
    this.hasEntry = writeState(this.state, !this.hasEntry) || this.hasEntry;
  }

  /**
   * After a passing change, the tables and the address wait for a pause.
   * @param {Partial<import("./state.js").State>} changes
   * @param {import("./state.js").Manner} manner
   */
  change(changes, { gesture = "", passing = false, isOpen = passing } = {}) {
    if (!gesture || gesture !== this.gesture) {
      if (this.gesture) this.record();
      this.hasEntry = false;
    }
    this.gesture = isOpen ? gesture : "";
    this.state = { ...this.state, ...changes };
    this.stopWaiting();
    const settle = () => {
      this.record();
      this.showAll();
    };
    if (passing) {
      this.frame = requestAnimationFrame(() => {
        this.showGraph();
        this.timer = setTimeout(settle, PAUSE);
      });
    } else {
      settle();
    }
  }
}

new Page().showAll();
