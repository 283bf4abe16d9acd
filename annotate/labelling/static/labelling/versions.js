// Versions of an answer that another has replaced. They stay in this browser until the key is submitted.

import { element } from "../web/dom.js";
import { forget, keep, recall } from "../web/storage.js";
import { button, notify } from "./notices.js";
import { isBlank, responded, same } from "./work.js";

/** Enough of a version to know it by. */
export function summary({ patterns, responses, note }) {
  const parts = patterns.filter((p) => !isBlank(p)).map((p) => `“${p.description.trim() || "…"}” (${p.rows.length})`);
  parts.push(...responded(responses).map(([name, value]) => `${name}: ${value}`));
  if (note) parts.push(`the note “${note}”`);
  const text = parts.join(", ") || "no pattern";
  return element("bdi", {}, text.length > 200 ? `${text.slice(0, 199)}…` : text);
}

/** The patterns and notes of both, each once. Where their responses differ, `other`'s stand. */
export function both(one, other) {
  const alike = (a, b) => same({ patterns: [a] }, { patterns: [b] });
  const more = other.patterns.filter((pattern) => !one.patterns.some((own) => alike(own, pattern)));
  const note = one.note.includes(other.note) ? one.note : other.note.includes(one.note) ? other.note : `${one.note}\n${other.note}`;
  return { patterns: [...one.patterns, ...more].filter((pattern) => !isBlank(pattern)), responses: { ...one.responses, ...other.responses }, note };
}

export class SetAside {
  #works;

  constructor(sheet) {
    this.sheet = sheet;
    this.name = `aside:${sheet.id}`;
    this.#works = recall(this.name) ?? [];
  }

  /** Work that is empty, or is the submitted answer, needs no keeping. */
  add({ patterns, responses = {}, note, scheme_version }) {
    const work = { patterns, responses, note, scheme_version };
    const known = [...this.#works, this.sheet.answer, { patterns: [], note: "" }];
    if (!known.some((each) => same(each, work))) this.#set([...this.#works, work]);
  }

  /** Take one out, and put `current` aside in its stead. */
  swap(place, current) {
    const work = this.#works[place];
    this.#set(this.#works.filter((each) => each !== work));
    this.add(current);
    return work;
  }

  clear() {
    this.#set([]);
  }

  /** `current` is on the screen, so it is not offered. */
  draw(current) {
    const offers = this.#works.flatMap((work, place) => {
      if (!current || same(work, current)) return [];
      const bring = Object.assign(button("bring-back", "Bring it back"), { value: place });
      return element("p", {}, "Set aside: ", summary(work), " ", bring);
    });
    notify("aside", ...offers);
  }

  #set(works) {
    this.#works = works;
    if (works.length) keep(this.name, works);
    else forget(this.name);
  }
}
