// Ties the parts together: a change of state makes a new view, which each part shows.
import { Controls } from "./controls.js";
import { Filters } from "./filters.js";
import { Flame } from "./flame.js";
import { Panel } from "./panel.js";
import { Profile } from "./profile.js";
import { readState, writeState } from "./state.js";
import { Timeline } from "./timeline.js";
import { Memo, View } from "./view.js";

/** Milliseconds without a change after which typing or dragging counts as paused. */
const PAUSE = 150;

class Page {
  constructor() {
    this.profile = new Profile();
    this.memo = new Memo();
    this.state = readState();
    this.frame = 0;
    this.timer = 0;
    /** The newest entry of the history is that of typing or a drag that is still going on. */
    this.isMidway = false;

    const view = new View(this.profile, this.state, this.memo);
    const change = this.change.bind(this);
    const flame = new Flame(view, change);
    this.panel = new Panel(change);
    this.parts = [
      new Controls(view, change, flame),
      new Filters(view, change),
      new Timeline(view, change),
      flame,
    ];
    onhashchange = () => {
      this.state = readState();
      this.isMidway = false;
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
    this.panel.show(this.showGraph());
  }

  /**
   * A passing change is one of a quick series: the tables and the address wait for a pause.
   * @param {Partial<import("./state.js").State>} changes
   * @param {{passing?: boolean}} options
   */
  change(changes, { passing = false } = {}) {
    this.state = { ...this.state, ...changes };
    cancelAnimationFrame(this.frame);
    clearTimeout(this.timer);
    const settle = () => {
      writeState(this.state, !this.isMidway);
      this.isMidway = passing;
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
