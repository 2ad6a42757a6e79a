// The time that a rater spends on a case: not while it loads, while the page is hidden, or during a break.

const LONGEST_PAUSE_MS = 60_000;

export class Stopwatch {
  #milliseconds = new Map(); // by case, not yet saved
  #running = null;
  #last = 0;
  #hidden = document.hidden;

  constructor() {
    for (const type of ["keydown", "pointermove", "pointerdown", "wheel", "visibilitychange"]) {
      document.addEventListener(type, () => this.#tick(), { capture: true, passive: true });
    }
  }

  // Null stops it.
  switchTo(id) {
    this.#tick();
    this.#running = id;
  }

  seconds(id) {
    this.#tick();
    return (this.#milliseconds.get(id) ?? 0) / 1000;
  }

  clear(id) {
    this.#milliseconds.delete(id);
  }

  #tick() {
    const [now, id] = [performance.now(), this.#running];
    if (id !== null && !this.#hidden) {
      this.#milliseconds.set(id, (this.#milliseconds.get(id) ?? 0) + Math.min(now - this.#last, LONGEST_PAUSE_MS));
    }
    [this.#last, this.#hidden] = [now, document.hidden];
  }
}
