// One of the three pictures: where it looks, and drawing it as radiologists view it.

import { greySlice, outlineSegments } from "./slices.js";

export const AXES = [
  { name: "Axial", across: 0, right: 2, down: 1, sign: 1, letters: "RLA" },
  { name: "Coronal", across: 1, right: 2, down: 0, sign: -1, letters: "RLS" },
  { name: "Sagittal", across: 2, right: 1, down: 0, sign: -1, letters: "APS" },
];
const CONTOUR_COLOUR = "#ffd400"; // the same for every source
const MARGIN_MM = 35;
const SMALLEST_FIELD_MM = 130;

export class Plane {
  #slice = document.createElement("canvas");
  #painted = null;

  constructor(axes) {
    this.axes = axes;
    this.figure = document.getElementById("plane").content.firstElementChild.cloneNode(true);
    this.canvas = this.figure.querySelector("canvas");
    this.slider = this.figure.querySelector("input");
    this.slider.setAttribute("aria-label", `${axes.name} slice`);
    this.figure.querySelectorAll("b").forEach((label, at) => (label.textContent = axes.letters[at]));
  }

  // Frames the contour. `centre` is in voxels, `field` in millimetres; both are rightwards, then downwards.
  frame(volume) {
    const { maskStart, maskShape, spacing } = volume;
    const inPlane = [this.axes.right, this.axes.down];
    this.volume = volume;
    this.#painted = null;
    this.centre = inPlane.map((axis) => maskStart[axis] + maskShape[axis] / 2);
    this.field = inPlane.map((axis) => Math.max(maskShape[axis] * spacing[axis] + 2 * MARGIN_MM, SMALLEST_FIELD_MM));
    this.slider.max = volume.shape[this.axes.across] - 1;
  }

  // CSS pixels per voxel.
  get #scale() {
    const { right, down, sign } = this.axes;
    const perMm = Math.min(this.canvas.clientWidth / this.field[0], this.canvas.clientHeight / this.field[1]);
    return [perMm * this.volume.spacing[right], sign * perMm * this.volume.spacing[down]];
  }

  get #middle() {
    return [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2];
  }

  voxelAt(pixel) {
    return pixel.map((value, at) => this.centre[at] + (value - this.#middle[at]) / this.#scale[at]);
  }

  pan(pixels) {
    this.centre = this.centre.map((value, at) => value - pixels[at] / this.#scale[at]);
  }

  // What lies under `pixel` stays there.
  zoom(factor, pixel = this.#middle) {
    const field = this.field.map((side) => side / factor);
    if (Math.max(...field) < 10 || Math.min(...field) > 1500) return;
    const fixed = this.voxelAt(pixel);
    this.field = field;
    this.centre = this.centre.map((value, at) => fixed[at] + (value - fixed[at]) / factor);
  }

  draw(cursor, table, showContour) {
    const { name, across, right, down } = this.axes;
    const index = cursor[across];
    const [scale, middle] = [this.#scale, this.#middle];
    const x = (voxel) => middle[0] + (voxel - this.centre[0]) * scale[0];
    const y = (voxel) => middle[1] + (voxel - this.centre[1]) * scale[1];
    const context = this.#cleared();

    this.#paintSlice(index, table);
    context.save();
    context.transform(scale[0], 0, 0, scale[1], x(0), y(0));
    context.drawImage(this.#slice, 0, 0);
    context.restore();

    // Ticks at the edges show where the other planes cut, without covering the anatomy.
    const [u, v, width, height] = [x(cursor[right] + 0.5), y(cursor[down] + 0.5), 2 * middle[0], 2 * middle[1]];
    stroke(context, "#7db4f5", [[u, 0, u, 30], [u, height - 30, u, height], [0, v, 30, v], [width - 30, v, width, v]]);
    const segments = showContour ? outlineSegments(this.volume, this.axes, index) : [];
    stroke(context, CONTOUR_COLOUR, segments.map(([a, b, c, d]) => [x(a), y(b), x(c), y(d)]));

    this.slider.value = index;
    this.figure.querySelector("figcaption").textContent = `${name} ${index + 1} / ${this.volume.shape[across]}`;
  }

  // Scrolling one plane leaves the slices of the other two as they are.
  #paintSlice(index, table) {
    if (this.#painted?.index === index && this.#painted.table === table) return;
    this.#painted = { index, table };
    const image = greySlice(this.volume, this.axes, index, table);
    Object.assign(this.#slice, { width: image.width, height: image.height });
    this.#slice.getContext("2d").putImageData(image, 0, 0);
  }

  #cleared() {
    const { canvas } = this;
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    return context;
  }
}

function stroke(context, strokeStyle, segments) {
  Object.assign(context, { strokeStyle, lineWidth: 1.5, lineCap: "round" });
  context.beginPath();
  for (const [fromX, fromY, toX, toY] of segments) {
    context.moveTo(fromX, fromY);
    context.lineTo(toX, toY);
  }
  context.stroke();
}
