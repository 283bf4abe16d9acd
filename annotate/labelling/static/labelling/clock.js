// Active time: the time that a key is on view, less long pauses.

const LONGEST_PAUSE_MS = 120_000;

export class Clock {
  #ms = 0;
  #last = performance.now();
  #visible = !document.hidden;

  constructor() {
    for (const type of ["keydown", "pointerdown", "pointermove", "wheel", "visibilitychange"]) {
      document.addEventListener(type, () => this.#advance(), { passive: true, capture: true });
    }
  }

  start(seconds) {
    this.#ms = 1000 * (seconds ?? 0);
    this.#last = performance.now();
  }

  get seconds() {
    this.#advance();
    return Math.round(this.#ms / 100) / 10;
  }

  #advance() {
    const now = performance.now();
    if (this.#visible) this.#ms += Math.min(now - this.#last, LONGEST_PAUSE_MS);
    [this.#last, this.#visible] = [now, !document.hidden];
  }
}
