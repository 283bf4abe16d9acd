// One head's attention as lines between two columns of tokens.
import { element, visible } from "../web/dom.js";

const FAINTEST = 0.01;

/** A token that only finishes a character has no text of its own. */
export const tokenText = (token) => visible(token.text) || "(same character)";

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

/** The token that `row` weighs most, the first token aside. */
function strongest(row) {
  return row.length > 1 ? row.indexOf(Math.max(...row.slice(1)), 1) : 0;
}

/** `onPair(from, to, byHand)` hears of the first pair of tokens and of each one chosen later. */
export function oneHead({ tokens, weights }, pair, onPair) {
  const last = tokens.length - 1;
  const lines = shape("svg", { viewBox: `0 0 1 ${tokens.length}`, preserveAspectRatio: "none", "aria-hidden": "true" });
  const groups = weights.map((row, from) => {
    const group = shape("g", {});
    row.forEach((weight, to) => {
      if (weight < FAINTEST) return;
      group.append(shape("line", { x1: 0, x2: 1, y1: from + 0.5, y2: to + 0.5, "stroke-opacity": weight, class: to ? "" : "to-first" }));
    });
    return group;
  });
  lines.append(...groups);

  const column = (onClick) =>
    tokens.map((token, place) => {
      const button = element("button", { type: "button" }, element("bdi", {}, tokenText(token)), element("span", { class: "weight" }));
      button.addEventListener("click", () => onClick(place));
      return button;
    });
  let attending;
  const left = column((place) => select(place, strongest(weights[place]), true));
  const right = column((place) => select(attending, place, true));

  function select(from, to, byHand) {
    attending = from;
    tokens.forEach((_, place) => {
      left[place].setAttribute("aria-pressed", place === from);
      right[place].setAttribute("aria-pressed", place === to);
      right[place].disabled = place > from;
      right[place].lastChild.textContent = place > from ? "" : weights[from][place].toFixed(2);
      groups[place].classList.toggle("chosen", place === from);
    });
    onPair(from, to, byHand);
  }
  select(...(pair ?? [last, strongest(weights[last])]), false);

  return element(
    "div",
    { class: "one-head" },
    element("div", { role: "group", "aria-label": "The token that attends", class: "from" }, left),
    element("div", { class: "lines" }, lines),
    element("div", { role: "group", "aria-label": "The token attended to", class: "to" }, right),
  );
}
