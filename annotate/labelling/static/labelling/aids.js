// The selection aids, which a study can turn off. Each records its use in the editor.

import { element } from "../web/dom.js";
import { highlight } from "./prefix.js";
import { composing } from "./shortcuts.js";
import { lastWord, matches } from "./words.js";

const ALPHABET = new Intl.Collator();

export class Aids {
  enabled = false;
  #views = { group: false, dim: false };
  #words = [];
  #search = document.getElementById("search");
  #same = element("button", { type: "button", class: "same", tabindex: -1 });

  constructor(grid, editor) {
    Object.assign(this, { grid, editor });
    this.#search.addEventListener("input", () => this.#preview());
    this.#search.addEventListener("keydown", (event) => {
      if (composing(event) || event.ctrlKey || event.metaKey) return;
      if (event.key === "Enter") this.#tickFound(event.shiftKey ? "ending" : "anywhere");
      if (event.key === "Escape") this.#endSearch();
    });
    // Not "pointerover", which also fires when a new key is drawn under a pointer at rest.
    grid.body.addEventListener("pointermove", (event) => this.#offerSame(event.target.closest("[data-row]")));
    grid.body.addEventListener("pointerleave", () => this.#same.remove());
    this.#same.addEventListener("click", () => this.#tickSame(Number(this.#same.closest("[data-row]").dataset.row)));
  }

  /** Call when the grid has loaded a new key. Grouping and dimming carry over to it. */
  start(enabled) {
    this.enabled = enabled;
    for (const part of document.querySelectorAll("[data-aid]")) part.hidden = !enabled;
    this.#words = this.grid.rows.map((row) => lastWord(row.text));
    this.#search.value = "";
    // On record, but not an edit: a key that was only looked at leaves no draft.
    for (const view in this.#views) if (enabled && this.#views[view]) this.editor.aids.add(view);
    this.#applyViews();
    this.#preview();
  }

  get commands() {
    const { grid, editor } = this;
    const commands = {
      all: () => this.#toggle(grid.order, "all"),
      invert: () => {
        editor.tick(grid.order.filter((row) => !editor.current.rows.includes(row)), true, null, []);
        editor.used("invert");
      },
      same: () => this.#tickSame(grid.cursor),
      search: () => this.#search.focus(),
      "found-anywhere": () => this.#tickFound("anywhere"),
      "found-ending": () => this.#tickFound("ending"),
      group: () => this.#switch("group"),
      dim: () => this.#switch("dim"),
    };
    return Object.fromEntries(Object.entries(commands).map(([name, run]) => [name, () => this.enabled && run()]));
  }

  #toggle(rows, aid) {
    this.editor.toggle(rows);
    this.editor.used(aid);
  }

  #endingLike(row) {
    return this.grid.order.filter((other) => this.#words[other] === this.#words[row]);
  }

  #tickSame(row) {
    this.#toggle(this.#endingLike(row), "same_ending");
    this.grid.point(row);
    this.grid.focus();
  }

  /** Only on the row under the pointer: a count beside every row would suggest patterns. */
  #offerSame(line) {
    if (!line || line.contains(this.#same)) return;
    const row = Number(line.dataset.row);
    const count = this.#endingLike(row).length;
    if (!this.enabled || this.editor.locked || count < 2) return this.#same.remove();
    this.#same.textContent = `all ${count}`;
    this.#same.title = `Every row ending in “${this.#words[row]}” (E)`;
    line.querySelector(".tail").append(this.#same);
  }

  #found() {
    const query = this.#search.value;
    return {
      anywhere: this.grid.order.filter((row) => matches(query, this.grid.rows[row].text).length),
      ending: this.grid.order.filter((row) => matches(query, this.#words[row]).length),
    };
  }

  #preview() {
    const searching = Boolean(this.#search.value.trim());
    const found = this.#found();
    this.#search.closest("#screen").classList.toggle("searching", searching);
    for (const scope in found) document.getElementById(`found-${scope}`).textContent = found[scope].length;
    this.grid.lines.forEach((line, row) => line.classList.toggle("passed-over", searching && !found.anywhere.includes(row)));
    highlight(this.grid.lines, this.#search.value);
    if (searching) this.editor.used("search");
  }

  #tickFound(scope) {
    const rows = this.#found()[scope];
    if (!rows.length && this.#search.value) return;
    this.editor.toggle(rows);
    this.#endSearch();
  }

  #endSearch() {
    this.#search.value = "";
    this.#preview();
    this.grid.focus();
  }

  #switch(view) {
    this.#views[view] = !this.#views[view];
    this.editor.used(view);
    this.#applyViews();
  }

  #applyViews() {
    for (const [view, on] of Object.entries(this.#views)) {
      document.querySelector(`[data-command="${view}"]`).setAttribute("aria-pressed", on);
    }
    this.grid.root.classList.toggle("dimming", this.enabled && this.#views.dim);
    this.grid.arrange(this.enabled && this.#views.group ? this.#groups() : undefined);
  }

  /** In alphabetical order, which keeps a word's forms together. Lone words share a group. */
  #groups() {
    const rows = this.grid.rows.map((row) => row.row);
    const groups = [];
    let lone = false;
    for (const word of [...new Set(this.#words)].sort(ALPHABET.compare)) {
      const group = rows.filter((row) => this.#words[row] === word);
      if (lone && group.length === 1) groups.at(-1).push(...group);
      else groups.push([...group]);
      lone = group.length === 1;
    }
    return groups;
  }
}
