// The answer being written, with undo and redo. It knows nothing of the page.

import { BLANK, isBlank } from "./work.js";

/** Sends "change" when the work changes, and "redraw" when anything does. */
export class Editor extends EventTarget {
  patterns = [];
  responses = {};
  note = "";
  aids = new Set();
  /** The pattern that commands apply to. One past the last is the spare, which any edit begins. */
  active = 0;
  locked = true;
  #past = [];
  #future = [];
  #gesture = null;

  load({ patterns, responses = {}, note = "", aids = [] }) {
    Object.assign(this, { patterns, responses, note, aids: new Set(aids), active: 0 });
    [this.#past, this.#future, this.#gesture] = [[], [], null];
  }

  get current() {
    return this.patterns[this.active] ?? BLANK;
  }

  get written() {
    return this.patterns.filter((pattern) => !isBlank(pattern));
  }

  get canUndo() {
    return !this.locked && this.#past.length > 0;
  }

  get canRedo() {
    return !this.locked && this.#future.length > 0;
  }

  lock(locked) {
    this.locked = locked;
    this.#tell();
  }

  choose(place) {
    const chosen = Math.min(Math.max(place, 0), this.patterns.length);
    if (chosen === this.active) return;
    this.active = chosen;
    this.#gesture = null;
    this.#tell();
  }

  /** Change the active pattern. Edits in a row that name one `gesture` are undone together. */
  edit(fields, gesture = null) {
    const patterns = [...this.patterns];
    patterns[this.active] = { ...this.current, ...fields };
    while (patterns.length && JSON.stringify(patterns.at(-1)) === JSON.stringify(BLANK)) patterns.pop();
    this.replace({ patterns }, gesture);
  }

  /** Tick `rows`, or untick them, starting from the ticks in `base`. */
  tick(rows, on, gesture = null, base = this.current.rows) {
    const ticked = on ? [...new Set([...base, ...rows])] : base.filter((row) => !rows.includes(row));
    this.edit({ rows: ticked.sort((a, b) => a - b) }, gesture);
  }

  /** Tick `rows`, or untick them if they all are. */
  toggle(rows) {
    this.tick(rows, !rows.every((row) => this.current.rows.includes(row)));
  }

  remove(place = this.active) {
    this.replace({ patterns: this.patterns.filter((_, n) => n !== place) });
  }

  replace({ patterns = this.patterns, responses = this.responses, note = this.note }, gesture = null) {
    if (this.locked || JSON.stringify([patterns, responses, note]) === JSON.stringify([this.patterns, this.responses, this.note])) return;
    if (gesture === null || gesture !== this.#gesture) this.#past.push(this.#snapshot());
    [this.#future, this.#gesture] = [[], gesture];
    Object.assign(this, { patterns, responses, note, active: Math.min(this.active, patterns.length) });
    this.#tell(true);
  }

  /** Undoing leaves this on record: the aid has been seen to work. */
  used(aid) {
    if (this.locked || this.aids.has(aid)) return;
    this.aids.add(aid);
    this.#tell(true);
  }

  undo() {
    if (this.canUndo) this.#travel(this.#past, this.#future);
  }

  redo() {
    if (this.canRedo) this.#travel(this.#future, this.#past);
  }

  #travel(from, to) {
    to.push(this.#snapshot());
    Object.assign(this, from.pop());
    this.#gesture = null;
    this.#tell(true);
  }

  #snapshot() {
    return { patterns: this.patterns, responses: this.responses, note: this.note, active: this.active };
  }

  #tell(changed = false) {
    if (changed) this.dispatchEvent(new Event("change"));
    this.dispatchEvent(new Event("redraw"));
  }
}
