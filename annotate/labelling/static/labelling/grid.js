// The table of prefixes, with a column of ticks for each pattern and a cursor.

import { element } from "../web/dom.js";
import { align, drawPrefix, openAll } from "./prefix.js";

const COLOURS = 8;
/** With more columns than this, they are drawn narrower. */
const ROOMY = 8;

/** The attributes that give a pattern its colour and, by its kind, its shape. */
export function styleOf(node, place, kind) {
  node.dataset.colour = place % COLOURS;
  node.dataset.kind = kind;
}

/** Setting the same text again would have the browser lay it out again. */
export function write(node, text) {
  if (node.textContent !== String(text)) node.textContent = text;
}

export class Grid {
  /** Row numbers, from the top of the screen down. */
  order = [];
  cursor = 0;
  /** The element of each row, by its number. */
  lines = [];
  #active = 0;

  constructor(root) {
    this.root = root;
    this.head = root.querySelector(".head");
    this.body = root.querySelector(".body");
  }

  /** Take a key's rows, and the focus. `arrange` and `draw` them, then call `present`. */
  load(rows, showNextTokens = false) {
    // A focused text field has the browser work out styles again each time that it is written to.
    this.focus();
    this.body.replaceChildren();
    this.rows = rows;
    this.lines = rows.map((row, n) => element("div", { role: "row", "data-row": n }, documentMark(row), drawPrefix(row, showNextTokens)));
    this.root.classList.toggle("with-next", showNextTokens);
    this.root.querySelector(".legend-cut").hidden = !rows.some((row) => row.mid_word);
    this.root.querySelector(".legend-document").hidden = rows.every((row) => row.document === null);
    this.cursor = 0;
  }

  /** Start at the top. It makes the browser lay the page out, so all other changes come first. */
  present() {
    openAll(this.lines, this.root.classList.contains("unwrapped"));
    this.point(this.order[0], false);
    this.root.scrollTo(0, 0);
    align(this.lines);
  }

  /** `groups` are lists of row numbers. A rule is drawn between them. */
  arrange(groups = [this.rows.map((row) => row.row)]) {
    this.order = groups.flat();
    const firsts = new Set(groups.slice(1).map((group) => group[0]));
    this.lines.forEach((line, row) => line.classList.toggle("first", firsts.has(row)));
    this.body.replaceChildren(...this.order.map((row) => this.lines[row]));
  }

  /** Each column has a `label`, a `name`, a `kind` and `rows`, and may be `spare` or `given`. */
  draw(columns, active) {
    this.#active = active;
    this.root.classList.toggle("crowded", columns.length > ROOMY);
    const headers = cells(this.head, "columnheader", columns.length);
    columns.forEach((column, place) => {
      dress(headers[place], column, place, active);
      headers[place].title = column.name;
      headers[place].setAttribute("aria-label", `${column.name}, ${column.rows.length} rows`);
      if (!headers[place].firstChild) headers[place].append(element("span", { class: "chip" }), element("span", { class: "count" }));
      write(headers[place].firstChild, column.spare ? "+" : column.label);
      write(headers[place].lastChild, column.spare ? "" : column.rows.length);
    });
    styleOf(this.body, active, "");
    this.lines.forEach((line, row) => {
      cells(line, "gridcell", columns.length).forEach((cell, place) => {
        dress(cell, columns[place], place, active);
        cell.id = `tick-${row}-${place}`;
        cell.dataset.label = columns[place].label;
        cell.setAttribute("aria-selected", columns[place].rows.includes(row));
      });
      line.classList.toggle("ticked", columns[active]?.rows.includes(row) ?? false);
      line.classList.toggle("covered", columns.some((column) => column.rows.includes(row)));
    });
    this.point(this.cursor, false);
  }

  point(row, scroll = true) {
    this.lines[this.cursor].classList.remove("cursor");
    this.cursor = row;
    this.lines[row].classList.add("cursor");
    const cell = this.lines[row].querySelector(`[data-column="${this.#active}"]`);
    this.root.setAttribute("aria-activedescendant", cell?.id ?? "");
    if (scroll) (cell ?? this.lines[row]).scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** Show long rows whole, or clip them again. */
  unwrap() {
    document.querySelector('[data-command="unwrap"]').setAttribute("aria-pressed", this.root.classList.toggle("unwrapped"));
    openAll(this.lines, this.root.classList.contains("unwrapped"));
    this.point(this.cursor);
  }

  /** The row `steps` below the cursor, or the nearest that there is. */
  below(steps) {
    return this.order[Math.min(Math.max(this.order.indexOf(this.cursor) + steps, 0), this.order.length - 1)];
  }

  /** The rows from one to another as they stand on the screen, with both ends. */
  between(one, other) {
    const ends = [this.order.indexOf(one), this.order.indexOf(other)];
    return this.order.slice(Math.min(...ends), Math.max(...ends) + 1);
  }

  focus() {
    this.root.focus({ preventScroll: true });
  }
}

function documentMark({ document }) {
  const letter = document === null ? "" : String.fromCodePoint(97 + document);
  const title = letter && `From the same document as the other rows marked ${letter}`;
  return element("div", { class: "document", role: "gridcell" }, letter && element("span", { title }, letter));
}

/** A row's tick cells, after adding or removing some so that there are `count`. */
function cells(line, role, count) {
  const found = [...line.querySelectorAll(".tick")];
  while (found.length > count) found.pop().remove();
  while (found.length < count) {
    found.push(line.appendChild(element("div", { class: "tick", role, "data-column": found.length })));
  }
  return found;
}

function dress(cell, column, place, active) {
  styleOf(cell, place, column.kind);
  cell.classList.toggle("active", place === active);
  cell.classList.toggle("spare", Boolean(column.spare));
  cell.classList.toggle("given", Boolean(column.given));
}
