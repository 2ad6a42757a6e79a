// Three planes through one point of a volume. The whole scan is in the browser, so scrolling waits for nothing.

import { AXES, Plane } from "./plane.js";
import { greyTable, middleVoxel } from "./slices.js";

export const WINDOWS = [
  { name: "Soft tissue", key: "s", level: 40, width: 400 },
  { name: "Brain", key: "n", level: 40, width: 100 },
  { name: "Bone", key: "b", level: 450, width: 1700 },
  { name: "Air", key: "a", level: -500, width: 1500 },
];

export class Viewer extends EventTarget {
  planes = AXES.map((axes) => new Plane(axes));
  showContour = true;
  #volume = null;
  #cursor;
  #table;
  #drawPending = false;

  constructor(container) {
    super();
    container.append(...this.planes.map((plane) => plane.figure));
    this.activate(this.planes[0]);
    this.setWindow(WINDOWS[0]);
    new ResizeObserver(() => this.redraw()).observe(container);
  }

  get isShowing() {
    return this.#volume !== null;
  }

  // With its contour always on, so that nobody scores a case without having seen it.
  show(volume) {
    this.#volume = volume;
    this.showContour = true;
    if (volume) this.reset();
  }

  reset() {
    this.#cursor = middleVoxel(this.#volume);
    for (const plane of this.planes) plane.frame(this.#volume);
    this.redraw();
  }

  // The plane that the keys act on.
  activate(active) {
    this.active = active;
    for (const plane of this.planes) plane.figure.classList.toggle("active", plane === active);
  }

  setWindow(window) {
    this.window = window;
    this.#table = greyTable(window);
    this.redraw();
  }

  toggleContour() {
    this.showContour = !this.showContour;
    this.redraw();
  }

  moveTo(axis, index) {
    this.#cursor[axis] = Math.min(Math.max(Math.floor(index), 0), this.#volume.shape[axis] - 1);
    this.redraw();
  }

  scroll(slices) {
    const axis = this.active.axes.across;
    this.moveTo(axis, this.#cursor[axis] + slices);
  }

  // Home is the top of the contour in the axial plane.
  goToEnd(home) {
    const axis = this.active.axes.across;
    this.moveTo(axis, this.#volume.maskStart[axis] + (home ? this.#volume.maskShape[axis] - 1 : 0));
  }

  zoom(factor) {
    for (const plane of this.planes) plane.zoom(factor);
    this.redraw();
  }

  // At most once a frame, however fast the wheel turns.
  redraw() {
    if (this.#drawPending) return;
    this.#drawPending = true;
    requestAnimationFrame(() => {
      this.#drawPending = false;
      if (this.#volume) for (const plane of this.planes) plane.draw(this.#cursor, this.#table, this.showContour);
      this.dispatchEvent(new Event("drawn"));
    });
  }
}
