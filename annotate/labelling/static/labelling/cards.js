// The list of patterns beside the grid, where each gets its description and its kind.

import { styleOf, write } from "./grid.js";
import { CHOICES, faultOf, kindText } from "./scheme.js";
import { composing } from "./shortcuts.js";
import { BLANK } from "./work.js";

/** Text that the database can hold. */
export function storable(text) {
  return text.replaceAll("\0", "").toWellFormed();
}

/** Enter and Escape leave a text field for the rows. */
export function leaveOnEnter(field, home) {
  field.addEventListener("keydown", (event) => {
    const enter = event.key === "Enter" && !event.shiftKey && !event.ctrlKey && !event.metaKey;
    if (composing(event) || !(enter || event.key === "Escape")) return;
    event.preventDefault();
    home(event);
  });
}

export class Cards {
  #list = document.getElementById("patterns");
  #template = document.getElementById("pattern-card").content.firstElementChild;

  constructor(editor, home) {
    Object.assign(this, { editor, home });
  }

  get commands() {
    const { editor } = this;
    const classify = (kind, basis) => () => {
      editor.edit({ kind, basis });
      if (!editor.current.description) this.describe();
    };
    return {
      ...Object.fromEntries(CHOICES.map(({ name, kind, basis }) => [name, classify(kind, basis)])),
      previous: () => editor.choose(editor.active - 1),
      following: () => editor.choose(editor.active + 1),
      new: () => {
        editor.choose(Infinity);
        this.describe();
      },
      remove: () => {
        editor.remove();
        this.home();
      },
    };
  }

  describe() {
    if (!this.editor.locked) this.#list.children[this.editor.active].querySelector("textarea").focus();
  }

  /** Cards are changed in place: a new field would lose the caret, and end a composition. */
  draw() {
    const patterns = [...this.editor.patterns, BLANK];
    const cards = this.#list.children;
    while (cards.length > patterns.length) this.#list.lastChild.remove();
    while (cards.length < patterns.length) this.#list.append(this.#card(cards.length));
    patterns.forEach((pattern, place) => this.#fill(cards[place], pattern, place));
    const active = cards[this.editor.active];
    // Scrolling at once would lay out a page that is still being changed.
    if (active !== this.shown) requestAnimationFrame(() => this.shown.scrollIntoView({ block: "nearest" }));
    this.shown = active;
  }

  #card(place) {
    const card = this.#template.cloneNode(true);
    const field = card.querySelector("textarea");
    field.setAttribute("aria-label", `Description of pattern ${place + 1}`);
    field.addEventListener("focus", () => this.editor.choose(place));
    field.addEventListener("input", () => this.editor.edit({ description: storable(field.value) }, field));
    leaveOnEnter(field, this.home);
    card.addEventListener("click", (event) => {
      if (event.target.closest("button, textarea")) return;
      this.editor.choose(place);
      this.home();
    });
    return card;
  }

  #fill(card, pattern, place) {
    const spare = pattern === BLANK;
    const field = card.querySelector("textarea");
    styleOf(card, place, pattern.kind);
    card.classList.toggle("active", place === this.editor.active);
    card.classList.toggle("spare", spare);
    card.dataset.lack = faultOf(pattern)?.lack ?? "";
    if (field.value !== pattern.description) field.value = pattern.description;
    field.readOnly = this.editor.locked;
    field.placeholder = spare && place !== this.editor.active ? "New pattern" : "What do its rows share?";
    write(card.querySelector(".chip"), spare ? "+" : place + 1);
    write(card.querySelector(".count"), spare ? "" : pattern.rows.length);
    write(card.querySelector(".kind"), spare ? "" : kindText(pattern) || "no kind yet");
    for (const button of card.querySelectorAll("[aria-pressed]")) {
      button.setAttribute("aria-pressed", [pattern.kind, `basis:${pattern.basis}`].includes(button.dataset.command));
    }
  }
}
