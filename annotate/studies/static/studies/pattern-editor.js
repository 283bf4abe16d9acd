// Editing an answer's patterns: a list of descriptions, and a column of ticks for each in #sheet.
// Its controls are in studies/editor.html.
import { api } from "../web/api.js";
import { element } from "../web/dom.js";
import { TypedWork } from "../web/typed-work.js";

const byId = (id) => document.getElementById(id);

export class PatternEditor {
  #patterns = [];
  #typed;
  /** The tick that a drag began on. */
  #dragged = null;

  /**
   * `body(patterns)` gives what the form posts to its `data-url`. `fields` are the form's other text
   * fields, and `onRestore` is called when they are filled again. The rest goes to `TypedWork`.
   */
  constructor(patterns, body, { fields, onRestore, ...keeping }) {
    const form = byId("editor");
    this.#patterns = patterns.map(editable);
    this.draw();
    byId("add-pattern").addEventListener("click", () => {
      this.add([{ description: "", kind: "", basis: "", ranks: [] }]);
      byId("patterns").lastElementChild.querySelector("input").focus();
    });
    this.#typed = new TypedWork(form.dataset.subject, {
      read: () => ({ patterns: this.#written, texts: fields.map((field) => field.value) }),
      write: (work) => {
        fields.forEach((field, place) => (field.value = work.texts[place]));
        onRestore?.();
        this.#patterns = work.patterns.map(editable);
        this.draw();
      },
      ...keeping,
    });
    for (const name of ["input", "change"]) form.addEventListener(name, () => this.#typed.changed());
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#save(form, body);
    });
    addEventListener("pointerup", () => (this.#dragged = null));
  }

  get #written() {
    return this.#patterns.map((each) => ({ ...each, ranks: [...each.ranks].sort((a, b) => a - b) }));
  }

  add(patterns) {
    this.#patterns.push(...patterns.map(editable));
    this.#typed.changed();
    this.draw();
  }

  /** Give each marked prefix the rank that `move(rank)` returns, or drop it for -1. */
  moveRanks(move) {
    for (const pattern of this.#patterns) {
      pattern.ranks = new Set([...pattern.ranks].map(move).filter((rank) => rank >= 0));
    }
    this.draw();
  }

  draw() {
    const sheet = byId("sheet");
    for (const cell of sheet.querySelectorAll(".final")) cell.remove();
    const entries = this.#patterns.map((pattern, place) => {
      const name = `Pattern ${place + 1}`;
      const look = { class: place ? "tick final" : "tick final first" };
      const count = element("span", { class: "muted small" });
      const recount = () => (count.textContent = `${pattern.ranks.size} marked`);
      recount();
      sheet.tHead.rows[0].append(element("th", look, `${place + 1}`));
      for (const row of sheet.tBodies[0].rows) {
        row.append(element("td", look, this.#tick(pattern, name, row, recount)));
      }
      return this.#entry(pattern, place, name, count);
    });
    const empty = element("p", { class: "muted" }, "No pattern so far.");
    byId("patterns").replaceChildren(...(entries.length ? entries : [empty]));
  }

  #tick(pattern, name, row, recount) {
    const rank = Number(row.dataset.rank);
    const label = `${name}: ${row.querySelector("bdi").textContent}`;
    const box = element("input", { type: "checkbox", "aria-label": label, checked: pattern.ranks.has(rank) });
    const set = (marked) => {
      box.checked = marked;
      pattern.ranks[marked ? "add" : "delete"](rank);
      this.#typed.changed();
      recount();
    };
    box.addEventListener("change", () => set(box.checked));
    box.addEventListener("keydown", (event) => {
      const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
      if (!next) return;
      event.preventDefault();
      next.cells[box.closest("td").cellIndex].querySelector("input").focus();
    });
    const target = element("label", {}, box);
    target.addEventListener("pointerdown", () => (this.#dragged = { pattern, set, marked: !box.checked }));
    target.addEventListener("pointerenter", () => {
      const start = this.#dragged;
      if (start?.pattern !== pattern) return;
      start.set(start.marked);
      set(start.marked);
    });
    return target;
  }

  #entry(pattern, place, name, count) {
    const description = element("input", {
      value: pattern.description,
      dir: "auto",
      placeholder: "What these prefixes share",
      "aria-label": `${name}: description`,
    });
    description.addEventListener("input", () => (pattern.description = description.value));
    const kind = byId("kinds").content.firstElementChild.cloneNode(true);
    kind.ariaLabel = `${name}: kind`;
    kind.value = pattern.basis || pattern.kind;
    kind.addEventListener("change", () => {
      const ruled = kind.selectedOptions[0].dataset.kind;
      Object.assign(pattern, { kind: ruled ?? kind.value, basis: ruled ? kind.value : "" });
    });
    const remove = element("button", { type: "button", class: "small quiet", title: "Remove", "aria-label": `Remove ${name}` }, "×");
    remove.addEventListener("click", () => {
      this.#patterns.splice(place, 1);
      this.#typed.changed();
      this.draw();
      byId("add-pattern").focus();
    });
    const details = element("div", { class: "row" }, kind, count);
    return element("div", { class: "edited" }, element("strong", {}, `${place + 1}`), description, remove, details);
  }

  async #save(form, body) {
    if (!this.#patterns.length && !confirm("Save “no pattern” as the answer?")) return;
    const patterns = this.#written.map((each) => ({ ...each, kind: each.kind || undefined }));
    const button = form.querySelector("button.primary");
    button.disabled = true;
    try {
      await api("POST", form.dataset.url, body(patterns));
      this.#typed.saved();
      location.assign(form.dataset.next);
    } catch (error) {
      byId("problem").replaceChildren(`Not saved. ${error.message} `, ...wayOn(error));
      byId("problem").hidden = false;
      button.disabled = false;
    }
  }
}

function wayOn({ status }) {
  const reload = (text) => [element("a", { href: location.href }, text), ". Your work is kept."];
  if (status === 401) return reload("Sign in again");
  if (status === 409) return reload("Reload the page");
  return status === 400 ? [] : ["Your work is kept: save again in a moment."];
}

function editable({ description, kind, basis, ranks }) {
  return { description, kind, basis, ranks: new Set(ranks) };
}
