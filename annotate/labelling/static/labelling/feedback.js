// After a practice key: the study's answer beside the rater's.

import { element } from "../web/dom.js";
import { styleOf } from "./grid.js";
import { kindText } from "./scheme.js";

const letter = (place) => String.fromCodePoint(65 + (place % 26));

/** The given patterns as columns of the grid. */
export function givenColumns(feedback) {
  return feedback.expected.map((pattern, place) => ({ ...pattern, label: letter(place), name: `Given: ${pattern.description}`, given: true }));
}

export function drawFeedback(feedback, own, size) {
  const given = feedback.expected.map((pattern, place) => {
    const match = own[pattern.matched_by];
    const verdict = !match ? ["warning", "Not among yours"]
      : match.kind === pattern.kind ? ["success", `Your pattern ${pattern.matched_by + 1}`]
      : ["warning", `Your pattern ${pattern.matched_by + 1}, but you chose ${match.kind}`];
    return item(pattern, letter(place), own.length + place, verdict);
  });
  const yours = own.map((pattern, place) => {
    const matched = feedback.expected.some((each) => each.matched_by === place);
    return item(pattern, place + 1, place, matched ? null : ["", "Not in the given answer"]);
  });
  document.getElementById("feedback").replaceChildren(
    element("h2", {}, `${size - feedback.differing.length} of ${size} rows agree`),
    element("p", { class: "muted small" }, "A row agrees when both answers make it shallow, semantic, both or neither. The others are shaded."),
    element("h3", {}, "The given answer ", feedback.model_labelled ? element("span", { class: "badge" }, "Model-labelled") : null),
    ...list(given),
    element("p", { class: "explanation", dir: "auto" }, feedback.explanation),
    element("h3", {}, "Your answer"),
    ...list(yours),
  );
}

function list(items) {
  return items.length ? items : [element("p", {}, "No pattern")];
}

function item(pattern, label, column, verdict) {
  const about = element("div", { class: "muted small" }, `${kindText(pattern)} · ${pattern.rows.length} rows`);
  const badge = verdict && element("span", { class: `badge ${verdict[0]}` }, verdict[1]);
  const node = element("div", { class: "verdict" }, element("span", { class: "chip" }, label), element("div", {}, element("bdi", {}, pattern.description), about, badge));
  styleOf(node, column, pattern.kind);
  return node;
}
