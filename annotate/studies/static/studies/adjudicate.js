// The page for settling one key.
import { PatternEditor } from "./pattern-editor.js";

const { answers, patterns, seen } = JSON.parse(document.getElementById("data").textContent);
const note = document.getElementById("note");
const editor = new PatternEditor(patterns, (final) => ({ patterns: final, note: note.value, ...seen }), {
  fields: [note],
  base: seen,
  moved: "Since then a rater has answered or a final answer has been recorded. Discard yours to see that one.",
});

const given = new Map();
for (const answer of answers) {
  given.set(answer.label, answer.patterns);
  for (const pattern of answer.patterns) given.set(pattern.label, [pattern]);
}
for (const button of document.querySelectorAll("[data-use]")) {
  button.addEventListener("click", () => editor.add(given.get(button.dataset.use)));
}
