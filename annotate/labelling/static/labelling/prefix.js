// Drawing one prefix, and lining prefixes up on their last tokens.

import { element, visible } from "../web/dom.js";
import { characterStart, direction, matches } from "./words.js";

export function drawPrefix(row, showNextToken) {
  const ending = row.last_token.trimStart() || row.last_token;
  const cut = characterStart(row.text, row.text.length - ending.length);
  const last = row.text.slice(cut);
  // One run of text, so that letters join and change direction as they do in the source.
  const line = element("span", {}, context(row, cut), element("mark", {}, last.trim() ? last : visible(last)));
  const tail = element("span", { class: "tail" });
  if (row.mid_word) tail.append(element("span", { class: "cut", role: "img", "aria-label": "stops inside a word" }));
  if (showNextToken && row.next_token !== null) tail.append(element("bdi", { class: "next" }, visible(row.next_token)));
  return element("div", { class: "prefix", role: "rowheader", dir: direction(row.text) }, element("span", { class: "line" }, line), tail);
}

function context(row, cut) {
  if (!row.pieces) return row.text.slice(0, cut);
  let start = 0;
  return row.pieces.map(({ text, heat }) => {
    const piece = element("span", { class: "heat" }, text.slice(0, Math.max(0, cut - start)));
    piece.style.setProperty("--heat", heat);
    start += text.length;
    return piece;
  });
}

/** Each tail gives up its last token's width, so that all the tokens start in one place. */
export function align(lines) {
  // All the reading comes before any writing, so the page is laid out once.
  const widths = lines.map((line) => line.querySelector("mark").getBoundingClientRect().width);
  // In em, since the type grows with the window.
  const size = parseFloat(getComputedStyle(lines[0]).fontSize);
  lines.forEach((line, n) => (line.querySelector(".tail").style.width = `max(16px, var(--ending) - ${widths[n] / size}em)`));
}

/** Pick out wherever a search's terms stand in these prefixes. */
export function highlight(lines, query) {
  const ranges = lines.flatMap((line) => {
    const text = line.querySelector(".line");
    return matches(query, text.textContent).map(([start, end]) => {
      const range = new Range();
      range.setStart(...placeOf(text, start));
      range.setEnd(...placeOf(text, end));
      return range;
    });
  });
  CSS.highlights?.set("found", new Highlight(...ranges));
}

function placeOf(root, offset) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (walker.nextNode() && offset > walker.currentNode.length) offset -= walker.currentNode.length;
  return [walker.currentNode, offset];
}
