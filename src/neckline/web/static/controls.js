// Mouse, buttons and keys of the viewer.

import { WINDOWS } from "./viewer.js";

const ZOOM_STEP = 1.25;
const WHEEL_PER_SLICE = 40; // a notch of a wheel is at least this; a touchpad adds up to it
const CLICK_PIXELS = 4;

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Returns what each key does, by its lower-case name.
export function connectControls(viewer) {
  const ifShowing = (action) => () => viewer.isShowing && action();
  const keys = {
    arrowup: () => viewer.scroll(1),
    arrowdown: () => viewer.scroll(-1),
    pageup: () => viewer.scroll(5),
    pagedown: () => viewer.scroll(-5),
    home: () => viewer.goToEnd(true),
    end: () => viewer.goToEnd(false),
    "+": () => viewer.zoom(ZOOM_STEP),
    "=": () => viewer.zoom(ZOOM_STEP),
    "-": () => viewer.zoom(1 / ZOOM_STEP),
    h: () => viewer.toggleContour(),
    r: () => viewer.reset(),
    p: () => viewer.activate(viewer.planes[(viewer.active.axes.across + 1) % 3]),
    ...Object.fromEntries(WINDOWS.map((window) => [window.key, () => viewer.setWindow(window)])),
  };
  for (const key in keys) keys[key] = ifShowing(keys[key]);
  for (const [id, key] of Object.entries({ outline: "h", "zoom-in": "+", "zoom-out": "-", reset: "r" })) {
    byId(id).onclick = keys[key];
  }
  const presets = WINDOWS.map(({ name, key }) =>
    element("button", { onclick: keys[key] }, `${name} `, element("kbd", {}, key.toUpperCase())),
  );
  byId("tools").prepend(...presets);
  viewer.addEventListener("drawn", () => {
    presets.forEach((button, at) => button.setAttribute("aria-pressed", viewer.window === WINDOWS[at]));
    byId("outline").setAttribute("aria-pressed", viewer.showContour);
  });
  for (const plane of viewer.planes) {
    plane.figure.onpointermove = () => viewer.activate(plane);
    plane.slider.oninput = () => viewer.moveTo(plane.axes.across, plane.slider.valueAsNumber);
    connectWheel(viewer, plane);
    connectDragging(viewer, plane);
  }
  return keys;
}

function connectWheel(viewer, plane) {
  let turned = 0;
  const onWheel = (event) => {
    event.preventDefault();
    viewer.activate(plane);
    turned -= event.deltaY;
    if (Math.abs(turned) < WHEEL_PER_SLICE) return;
    if (event.ctrlKey) plane.zoom(ZOOM_STEP ** Math.sign(turned), [event.offsetX, event.offsetY]);
    else viewer.scroll(Math.sign(turned));
    turned = 0;
    viewer.redraw();
  };
  plane.canvas.addEventListener("wheel", onWheel, { passive: false });
}

function connectDragging(viewer, plane) {
  const { canvas, axes } = plane;
  let last = null;
  let travelled = 0;
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    [last, travelled] = [event, 0];
  };
  canvas.onpointermove = (event) => {
    if (!last || !event.buttons || !viewer.isShowing) return;
    const [right, down] = [event.clientX - last.clientX, event.clientY - last.clientY];
    [last, travelled] = [event, travelled + Math.hypot(right, down)];
    const { level, width } = viewer.window;
    if (event.buttons & 2) viewer.setWindow({ level: level + down, width: Math.max(width + 2 * right, 10) });
    else plane.pan([right, down]);
    viewer.redraw();
  };
  canvas.onclick = (event) => {
    if (travelled > CLICK_PIXELS) return;
    const [right, down] = plane.voxelAt([event.offsetX, event.offsetY]);
    viewer.moveTo(axes.right, right);
    viewer.moveTo(axes.down, down);
  };
}
