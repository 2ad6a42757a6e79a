// A rater's way through the cases: welcome, then loading, settling, ready and saving for each, then done.

import * as api from "./api.js";
import { byId, connectControls, element } from "./controls.js";
import { Stopwatch } from "./stopwatch.js";
import { Viewer } from "./viewer.js";

const SETTLING_MS = 300; // a key pressed twice must not score the next case unseen

const viewer = new Viewer(byId("planes"));
const stopwatch = new Stopwatch();
const keys = connectControls(viewer);
const page = document.body.dataset;
let rater = "";
let cases = [];
let position = 0;
let visit = 0; // tells a slow load that the rater has moved on

function showError(message) {
  Object.assign(byId("error"), { textContent: message, hidden: !message });
}

function nextUnrated() {
  const later = cases.findIndex((each, at) => at > position && each.score === null);
  return later >= 0 ? later : cases.findIndex((each) => each.score === null);
}

function showProgress() {
  const rated = cases.filter((each) => each.score !== null).length;
  Object.assign(byId("progress"), { max: cases.length, value: rated });
  byId("position").textContent = `${rater} · case ${position + 1} of ${cases.length} · ${rated} rated`;
  byId("previous").disabled = position === 0;
  byId("next").disabled = position === cases.length - 1;
  [...byId("grades").children].forEach((button, at) => {
    button.setAttribute("aria-pressed", cases[position].score === at + 1);
  });
}

async function open(at) {
  const ownVisit = ++visit;
  showError("");
  stopwatch.switchTo(null);
  viewer.show(null);
  page.state = at < 0 ? "done" : "loading";
  if (at < 0) return;
  position = at;
  showProgress();
  byId("structure").textContent = "Loading…";
  const [id, upcoming] = [cases[at].id, cases[nextUnrated()]?.id];
  api.keepOnly([id, upcoming]);
  const volume = await api.volume(id).catch((error) => {
    if (ownVisit === visit) showError(`This case cannot be shown. ${error.message}`);
  });
  if (ownVisit !== visit || !volume) return;
  byId("structure").textContent = volume.structure;
  viewer.show(volume);
  page.state = "settling";
  stopwatch.switchTo(id);
  if (upcoming) api.volume(upcoming);
  setTimeout(() => ownVisit === visit && (page.state = "ready"), SETTLING_MS);
}

// The next case comes only once the score is on disk.
async function score(grade) {
  if (page.state !== "ready") return;
  const current = cases[position];
  page.state = "saving";
  try {
    await api.saveScore(current.id, grade.score, stopwatch.seconds(current.id));
  } catch (error) {
    page.state = "ready";
    return showError(`The score was not saved. ${error.message}`);
  }
  stopwatch.switchTo(null);
  stopwatch.clear(current.id);
  current.score = grade.score;
  byId("status").textContent = `Saved for case ${position + 1}: ${grade.label}`;
  open(nextUnrated());
}

function step(by) {
  if (page.state !== "saving" && cases[position + by]) open(position + by);
}

async function start(name) {
  try {
    ({ rater, cases } = await api.start(name));
  } catch (error) {
    return showError(error.message);
  }
  document.activeElement.blur();
  open(cases.findIndex((each) => each.score === null));
}

function gradeButton(grade) {
  const words = [element("b", {}, grade.label), element("span", { className: "quiet" }, grade.meaning)];
  // Without the focus, or a later press of the space bar would score another case.
  const onclick = (event) => (event.currentTarget.blur(), score(grade));
  return element("button", { onclick }, element("kbd", {}, grade.score), ...words);
}

function onKey(event, grades) {
  if (page.state === "welcome" || page.state === "done" || event.ctrlKey || event.metaKey || event.altKey) return;
  const grade = grades.find((each) => String(each.score) === event.key);
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const action = keys[event.key.toLowerCase()];
  if (!grade && !move && !action) return;
  event.preventDefault();
  if (action) action();
  else if (!event.repeat) grade ? score(grade) : step(move);
}

byId("welcome").onsubmit = (event) => (event.preventDefault(), start(byId("name").value));
byId("previous").onclick = () => step(-1);
byId("next").onclick = () => step(1);
byId("again").onclick = () => open(position);
byId("leave").onclick = () => location.reload();

api.overview().then(
  ({ count, raters, grades }) => {
    const resume = (name) => element("button", { type: "button", onclick: () => start(name) }, `Carry on as ${name}`);
    byId("count").textContent = count;
    byId("raters").append(...raters.map(resume));
    byId("grades").append(...grades.map(gradeButton));
    document.addEventListener("keydown", (event) => onKey(event, grades));
  },
  (error) => showError(error.message),
);
