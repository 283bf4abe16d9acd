// Pieces that the key's page and the prompt's page share.
import { element, visible } from "../web/dom.js";

export const token = (text, extra = "") => element("span", { class: `token ${extra}` }, visible(text));

export const signed = (value) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(2);

export function percent(share) {
  return share > 0 && share < 0.001 ? "<0.1%" : `${(share * 100).toFixed(1)}%`;
}

/** A heading that starts with "#" marks a column of numbers. `labels` stand in for the headings when rows stack. */
export function table(headings, rows, className = "", labels = []) {
  const cell = (tag, content, column) =>
    element(tag, { class: headings[column].startsWith("#") && "number", "data-label": labels[column] }, content);
  const head = headings.map((text, column) => cell("th", text.replace(/^#/, ""), column));
  const body = rows.map((row) => element("tr", {}, row.map((content, column) => cell("td", content, column))));
  return element("table", { class: className }, element("thead", {}, element("tr", {}, head)), element("tbody", {}, body));
}

const latest = new WeakMap();

/** Fill `place` with what `draw(options)` gives. Waiting and failure are shown, and a newer call wins. */
export async function answerIn(place, draw) {
  latest.get(place)?.abort();
  const control = new AbortController();
  latest.set(place, control);
  const show = (...nodes) => control.signal.aborted || place.replaceChildren(...nodes);
  const onWait = (text) => show(element("p", { class: "muted" }, text));
  onWait("Asking the model…");
  try {
    show(...(await draw({ onWait, signal: control.signal })));
  } catch (error) {
    show(element("p", { class: "notice error" }, error.message));
  }
}
