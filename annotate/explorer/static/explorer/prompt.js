// Following a prompt through the layers.
import { probe } from "../runs/probe.js";
import { api } from "../web/api.js";
import { element } from "../web/dom.js";
import { answerIn, percent, signed, table, token } from "./parts.js";

const form = document.getElementById("prompt");
const run = Number(form.dataset.run);
const unit = form.dataset.unit;
const Unit = unit[0].toUpperCase() + unit.slice(1);
const text = document.getElementById("text");
const by = document.getElementById("by");
const KEYS_A_LAYER = 3;

async function notesFor(layers) {
  const names = layers.flatMap((one) => one[by.value].map((key) => `${one.layer}:${key.index}`));
  const notes = await api("GET", `/api/v1/runs/${run}/key-descriptions/?keys=${names.join(",")}`);
  return new Map(notes.map((note) => [`${note.layer}:${note.index}`, note]));
}

function keyLine(layer, key, notes) {
  const name = `${layer}:${key.index}`;
  const { mined, descriptions } = notes.get(name);
  return element(
    "li",
    {},
    mined ? element("a", { href: `/runs/${run}/keys/${layer}/${key.index}/` }, name) : element("span", { class: "name" }, name),
    element("span", { class: "effect" }, signed(key.effect)),
    key.promotes.flatMap((one) => [" ", token(one)]),
    descriptions.slice(0, 3).map((one) =>
      element("span", { class: `pattern ${one.kind}`, title: one.kind }, one.text, one.model_labelled ? " (model-labelled)" : null),
    ),
  );
}

async function follow(options) {
  const { prediction, layers } = await probe(run, "prompt_layers", { text: text.value, count: KEYS_A_LAYER }, options);
  const notes = await notesFor(layers);
  const [best] = prediction;
  const guess = (one) => [token(one.text, one.id === best.id ? "predicted" : ""), ` ${percent(one.probability)}`];
  const rows = layers.map((one) => [
    String(one.layer),
    guess(one.before[0]),
    guess(one.after[0]),
    [percent(one.prediction_probability), element("progress", { class: "bar", value: one.prediction_probability, max: 1, "aria-hidden": "true" })],
    one.prediction_rank.toLocaleString("en"),
    element("ol", {}, one[by.value].map((key) => keyLine(one.layer, key, notes))),
  ]);
  const headings = ["#Layer", "Top token before the block", "After it", "Prediction's probability", "#Its rank", `${Unit}s, their effect on its logit, and what they promote`];
  return [
    element("p", {}, "The model predicts ", prediction.flatMap((one) => [...guess(one), " "])),
    element("div", { class: "table", tabindex: 0 }, table(headings, rows, "follow stacks", ["Layer", "Before", "After", "Prediction", "Its rank"])),
    element("p", { class: "help" }, `Each layer's residual is read through the model's final norm and head, before and after its feed-forward block. A ${unit}'s effect is its direct share of the predicted token's centred logit. ${Unit}s that this run mined are links.`),
  ];
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  history.replaceState(null, "", `?${new URLSearchParams({ text: text.value })}`);
  answerIn(document.getElementById("layers"), follow);
});
const again = () => text.value && form.requestSubmit();
by.addEventListener("change", again);
again();
