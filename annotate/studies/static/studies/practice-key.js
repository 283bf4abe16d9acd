// The page for writing a practice key.
import { element } from "../web/dom.js";
import { PatternEditor } from "./pattern-editor.js";

const source = document.getElementById("prefixes");
const explanation = document.getElementById("explanation");
let prefixes = [];
const editor = new PatternEditor([], (answer) => ({ prefixes, answer, explanation: explanation.value }), {
  fields: [source, explanation],
  onRestore: listPrefixes,
});

function listPrefixes() {
  prefixes = source.value.split("\n").map((line) => line.trim()).filter(Boolean);
  const rows = prefixes.map((text, rank) =>
    element("tr", { "data-rank": rank }, element("th", { scope: "row", class: "prefix" }, element("bdi", {}, text))),
  );
  document.querySelector("#sheet tbody").replaceChildren(...rows);
}

source.addEventListener("input", () => {
  const before = prefixes;
  listPrefixes();
  // Marks follow their text when lines come and go, and stay in place while a line is retyped.
  editor.moveRanks((rank) => (before.length === prefixes.length ? rank : prefixes.indexOf(before[rank])));
});
