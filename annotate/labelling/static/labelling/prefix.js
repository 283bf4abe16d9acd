// Drawing one prefix, and lining prefixes up on their last tokens.

import { element, visible } from "../web/dom.js";
import { characterStart, direction, matches } from "./words.js";

/** A prefix with a layout, or of more characters than LONG, shows its last END and opens on request. */
const [LONG, END] = [2000, 300];
const LAYOUT = /[\n\r\t]|^ {2}/;
const BREAK = /(\r?\n|\r)/;

export function drawPrefix(row, showNextToken) {
  const ending = (!LAYOUT.test(row.last_token) && row.last_token.trimStart()) || row.last_token;
  const cut = characterStart(row.text, row.text.length - ending.length);
  const last = row.text.slice(cut);
  const opens = row.text.length > LONG || LAYOUT.test(row.text);
  const from = opens && cut > END ? characterStart(row.text, cut - END) : 0;
  const mark = () => element("mark", {}, last.trim() && !LAYOUT.test(last) ? last : counted(visible(last)));
  // One run of text, so that letters join and change direction as they do in the source.
  const line = element("span", {}, from ? "…" : null, context(row, from, cut), mark());
  const tail = element("span", { class: "tail" });
  if (row.mid_word) tail.append(element("span", { class: "cut", role: "img", "aria-label": "stops inside a word" }));
  if (showNextToken && row.next_token !== null) tail.append(element("bdi", { class: "next" }, visible(row.next_token)));
  const speaker = row.role ? element("span", { class: "speaker", title: "Whose turn it is" }, row.role) : null;
  const dir = direction(row.text.slice(from));
  const prefix = element("div", { class: "prefix", role: "rowheader", dir }, speaker, element("span", { class: "line" }, line), tail);
  if (opens) addOpener(prefix, () => [context(row, 0, cut), mark()]);
  return prefix;
}

/** The whole text is drawn only once it is asked for, and below the line, which stays aligned. */
function addOpener(prefix, whole) {
  const button = element("button", { type: "button", class: "opener", tabindex: -1, "aria-expanded": "false", "aria-label": "Show the whole prefix", title: "Show the whole prefix (U for all)" });
  // The grid keeps the focus, and with it the shortcuts.
  button.addEventListener("mousedown", (event) => event.preventDefault());
  button.addEventListener("click", () => {
    const open = prefix.querySelector(".written");
    button.setAttribute("aria-expanded", !open);
    if (open) return open.remove();
    const text = element("div", { class: "written", tabindex: 0 }, element("div", {}, ...whole()));
    // Scrolling it must not tick the row.
    for (const name of ["pointerdown", "click"]) text.addEventListener(name, (event) => event.stopPropagation());
    prefix.append(text);
  });
  prefix.classList.add("opens");
  prefix.prepend(button);
}

/** Open every prefix that can be, or close them. */
export function openAll(lines, open) {
  for (const line of lines) line.querySelector(`.opener[aria-expanded="${!open}"]`)?.click();
}

function context(row, from, cut) {
  if (!row.pieces) return withBreaks(row.text.slice(from, cut));
  let end = 0;
  return row.pieces.flatMap(({ text, heat }) => {
    const start = end;
    end += text.length;
    if (end <= from) return [];
    const piece = element("span", { class: "heat" }, withBreaks(row.text.slice(Math.max(start, from), Math.min(end, cut))));
    piece.style.setProperty("--heat", heat);
    return piece;
  });
}

/** A long run of whitespace would push its row out of line. */
function counted(token) {
  return token.replace(/([␣⇥↵])\1{5,}/g, (run, sign) => `${sign}×${run.length}`);
}

function withBreaks(text) {
  return text.split(BREAK).map((part, n) => (n % 2 ? element("span", { class: "break" }, part) : part));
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
  const ranges = lines.flatMap((line) => [...line.querySelectorAll(".line, .written")]).flatMap((text) => {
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
