// Editing an answer's patterns: a list of descriptions, and a column of ticks for each in #sheet.
// Its controls are in studies/editor.html.
import { api } from "../web/api.js";
import { element } from "../web/dom.js";

const byId = (id) => document.getElementById(id);

export class PatternEditor {
  #patterns = [];
  #unsaved = false;
  /** The tick that a drag began on. */
  #dragged = null;

  /** `body(patterns)` gives what the form posts to its `data-url`. */
  constructor(patterns, body) {
    const form = byId("editor");
    this.#patterns = patterns.map(editable);
    this.draw();
    byId("add-pattern").addEventListener("click", () => {
      this.add([{ description: "", kind: "", basis: "", ranks: [] }]);
      byId("patterns").lastElementChild.querySelector("input").focus();
    });
    form.addEventListener("input", () => (this.#unsaved = true));
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#save(form, body);
    });
    addEventListener("pointerup", () => (this.#dragged = null));
    addEventListener("beforeunload", (event) => this.#unsaved && event.preventDefault());
  }

  add(patterns) {
    this.#patterns.push(...patterns.map(editable));
    this.#unsaved = true;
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
      this.#unsaved = true;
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
      this.#unsaved = true;
      this.draw();
      byId("add-pattern").focus();
    });
    const details = element("div", { class: "row" }, kind, count);
    return element("div", { class: "written" }, element("strong", {}, `${place + 1}`), description, remove, details);
  }

  async #save(form, body) {
    if (!this.#patterns.length && !confirm("Save “no pattern” as the answer?")) return;
    const patterns = this.#patterns.map((each) => ({ ...each, kind: each.kind || undefined, ranks: [...each.ranks] }));
    const button = form.querySelector("button.primary");
    button.disabled = true;
    try {
      await api("POST", form.dataset.url, body(patterns));
      this.#unsaved = false;
      location.assign(form.dataset.next);
    } catch (error) {
      const signedOut = error.status === 401 ? " Sign in again in another tab, then save." : "";
      byId("problem").textContent = `Not saved. ${error.message}${signedOut}`;
      byId("problem").hidden = false;
    } finally {
      button.disabled = false;
    }
  }
}

function editable({ description, kind, basis, ranks }) {
  return { description, kind, basis, ranks: new Set(ranks) };
}
