// The study's questions beside the grid. The server draws them, and the editor holds the responses.

import { leaveOnEnter, storable } from "./cards.js";
import { keyName } from "./shortcuts.js";
import { responded } from "./work.js";

const NATIVE = new Set(["ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight", " "]);

export class Questions {
  #boxes = [...document.querySelectorAll(".question")];
  /** The question that a digit answers. */
  #active = 0;

  constructor(editor, home) {
    Object.assign(this, { editor, home });
    this.#boxes.forEach((box, place) => {
      box.addEventListener("focusin", () => this.#choose(place));
      box.querySelector(".clear")?.addEventListener("click", () => this.#clear(place));
      const field = box.querySelector("textarea");
      if (field) {
        field.addEventListener("input", () => this.#set(box, storable(field.value), field));
        leaveOnEnter(field, (event) => (event.key === "Enter" && this.#onward()) || home());
      } else {
        // Drawing again puts back a choice that a locked editor refused.
        box.addEventListener("change", (event) => this.#set(box, JSON.parse(event.target.value)) || this.draw());
        box.addEventListener("keydown", (event) => this.#key(event, place));
      }
    });
  }

  /** Call when a new key is opened. */
  start() {
    this.#choose(0);
    this.#boxes[0]?.parentNode.scrollTo(0, 0);
  }

  /** Go to the first question that has no response. */
  enter() {
    if (this.#boxes.length) this.#focus(Math.max(this.#boxes.findIndex((box) => this.#value(box) === undefined), 0));
  }

  /** Give the active question the response on this key, and go on to the next. */
  press(digit) {
    const box = this.#boxes[this.#active];
    const option = box.querySelector(`[data-key="${digit}"]`);
    if (!option || this.editor.locked) return;
    this.#set(box, JSON.parse(option.value));
    if (!this.#onward()) this.#focus(this.#active);
  }

  /** Go to what the answer lacks, and say what that is. The server checks the same again. */
  lacking(needsAny) {
    const given = responded(this.editor.responses).map(([name]) => name);
    const place = this.#boxes.findIndex(({ dataset }) => "required" in dataset && !given.includes(dataset.name));
    if (place < 0 && (given.length || !needsAny)) return null;
    this.#focus(Math.max(place, 0));
    return place < 0 ? "Answer at least one question, or skip the key." : `Question ${place + 1} needs an answer.`;
  }

  draw() {
    for (const box of this.#boxes) {
      const value = this.#value(box);
      const field = box.querySelector("textarea");
      if (field && field.value !== (value ?? "")) field.value = value ?? "";
      if (field) field.readOnly = this.editor.locked;
      for (const option of box.querySelectorAll("input")) option.checked = JSON.parse(option.value) === value;
      box.classList.toggle("answered", value !== undefined && !this.editor.locked);
    }
  }

  #value({ dataset: { name } }) {
    return Object.hasOwn(this.editor.responses, name) ? this.editor.responses[name] : undefined;
  }

  #set({ dataset: { name } }, value, gesture) {
    const responses = { ...this.editor.responses, [name]: value };
    if (value === "") delete responses[name];
    this.editor.replace({ responses }, gesture);
  }

  #clear(place) {
    this.#set(this.#boxes[place], "");
    this.#focus(place);
  }

  #key(event, place) {
    if (event.ctrlKey || event.metaKey || event.altKey || !event.target.matches("input")) return;
    const key = keyName(event);
    if (NATIVE.has(key)) return event.stopPropagation();
    const act = /^\d$/.test(key) ? () => this.press(key) : {
      Enter: () => this.#onward(),
      Escape: this.home,
      Backspace: () => this.#clear(place),
      Delete: () => this.#clear(place),
    }[key];
    if (!act) return;
    event.preventDefault();
    if (!event.repeat) act();
  }

  #onward() {
    const more = this.#active + 1 < this.#boxes.length;
    if (more) this.#focus(this.#active + 1);
    return more;
  }

  #choose(place) {
    this.#active = place;
    this.#boxes.forEach((box, n) => box.classList.toggle("active", n === place));
  }

  #focus(place) {
    const box = this.#boxes[place];
    (box.querySelector(":checked") ?? box.querySelector("input, textarea")).focus();
    box.scrollIntoView({ block: "nearest" });
  }
}
