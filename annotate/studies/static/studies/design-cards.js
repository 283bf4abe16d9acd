// The fields of one question or one basis. A card edits its item in place.

import { element } from "../web/dom.js";

export const page = JSON.parse(document.getElementById("editor").textContent);
const copyOf = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);

/** A name from the first words of a text, or none if they have no Latin letters. */
function nameFrom(text) {
  const words = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().match(/[a-z][a-z0-9]*/g) ?? [];
  const name = words.slice(0, 4).join("_").slice(0, 34);
  return page.reserved.includes(name) ? `${name}_basis` : name;
}

/** Tie the fields of a card to `item`. Its name follows its `title` until it is given another. */
function card(kind, item, title, changed) {
  const node = copyOf(kind);
  (node.querySelector(".fields") ?? node).append(copyOf("moves"));
  const field = (name) => node.querySelector(`[name=${name}]`);
  for (const input of node.querySelectorAll("[name]:not([name=choices])")) {
    const property = input.type === "checkbox" ? "checked" : "value";
    input[property] = item[input.name] ?? "";
    input.addEventListener("input", () => {
      if (input.name === title && !page.fixed && item.name === nameFrom(item[title])) field("name").value = item.name = nameFrom(input.value);
      item[input.name] = input.type === "number" && input.value ? Number(input.value) : input[property];
      changed(input.name);
    });
  }
  return { node, field };
}

export function basisCard(basis) {
  const { node } = card("basis", basis, "label", summarise);
  function summarise() {
    node.querySelector("summary").replaceChildren(element("bdi", {}, basis.label || "New basis"), " ", element("span", { class: "badge" }, basis.kind));
  }
  summarise();
  const details = node.querySelector("details");
  details.open = !basis.label;
  node.addEventListener("invalid", () => (details.open = true), { capture: true });
  return node;
}

function valuesOf({ type, min, max, choices }) {
  if (type === "choice") return choices;
  const count = type === "scale" && Number.isInteger(min) && Number.isInteger(max) ? max - min + 1 : 0;
  return count > 0 && count <= page.most.points ? Array.from({ length: count }, (_, step) => String(min + step)) : [];
}

/** A question as the API takes it, without what its type has no use for. */
export function tidy(question) {
  const { name, text, type, required, min, max, choices = [], labels = {} } = question;
  const worded = Object.entries(labels).filter(([value, words]) => valuesOf({ type, min, max, choices }).includes(value) && words.trim());
  const more = { scale: { min, max }, choice: { choices } }[type];
  return { name, text, type, required, ...more, ...(worded.length && { labels: Object.fromEntries(worded) }) };
}

export function questionCard(question) {
  Object.assign(question, { min: 1, max: 5, choices: [], ...question, labels: Object.assign(Object.create(null), question.labels) });
  const { node, field } = card("question", question, "text", (name) => ["type", "min", "max"].includes(name) && draw());
  const shown = (choice) => question.labels[choice] ?? choice;
  field("choices").value = question.choices.map(shown).join("\n");
  field("choices").addEventListener("input", ({ target }) => {
    const lines = target.value.split("\n").map((line) => line.trim()).filter(Boolean);
    question.choices = lines.map((line) => question.choices.find((choice) => shown(choice) === line) ?? line);
  });

  function draw() {
    for (const part of node.querySelectorAll("[data-for]")) {
      part.hidden = part.dataset.for !== question.type || (page.fixed && "structure" in part.dataset);
      part.lastElementChild.disabled = part.hidden || page.fixed;
    }
    const scale = question.type === "scale";
    const inputs = (scale || page.fixed ? valuesOf(question) : []).map((value) => {
      const input = element("input", { dir: "auto", maxlength: 100, placeholder: scale ? "Words for it, if any" : value, "aria-label": `Words for ${value}` });
      input.value = scale ? question.labels[value] ?? "" : shown(value);
      input.addEventListener("input", () => (question.labels[value] = input.value));
      return element("label", {}, element("bdi", {}, value), input);
    });
    node.querySelector(".words").replaceChildren(...inputs);
  }
  draw();
  return node;
}
