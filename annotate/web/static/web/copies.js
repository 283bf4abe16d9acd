// Copies of work that the server lacks. Each page keeps its own, so no tab overwrites another's.

import { randomId } from "./api.js";
import { forget, keep, namesUnder, recall } from "./storage.js";

/** Every page's copy of `subject`, the newest first. */
export function copiesOf(subject) {
  const copies = namesUnder(`${subject}:`).map((name) => ({ name, ...recall(name) }));
  return copies.filter((copy) => copy.work).sort((a, b) => b.at - a.at);
}

export class Copy {
  page = randomId();

  constructor(subject) {
    this.name = `${subject}:${this.page}`;
  }

  /** Whether it could be kept. `fields` has the `work`, and whatever else its owner needs. */
  keep(fields) {
    return keep(this.name, { ...fields, at: Date.now() });
  }

  forget() {
    forget(this.name);
  }
}
