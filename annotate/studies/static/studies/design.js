// The editor of a study's scheme, and its live preview of the labelling screen.

import { api } from "../web/api.js";
import { element } from "../web/dom.js";
import { TypedWork } from "../web/typed-work.js";
import { basisCard, page, questionCard, tidy } from "./design-cards.js";

const PREVIEW_DELAY_MS = 300;
const SCREEN_WIDTH = 1000;
const part = (id) => document.getElementById(id);
const form = part("scheme");
const LISTS = { questions: questionCard, bases: basisCard };
let scheme;

const read = () => ({ asks_patterns: scheme.asks_patterns, bases: scheme.asks_patterns ? structuredClone(scheme.bases) : [], questions: scheme.questions.map(tidy) });

function write(given) {
  scheme = structuredClone(given);
  if (!scheme.asks_patterns) scheme.bases = structuredClone(page.shipped);
  for (const [list, card] of Object.entries(LISTS)) part(list).replaceChildren(...scheme[list].map((item) => card(item)));
  part("asks-patterns").checked = scheme.asks_patterns;
  draw();
}

let timer;
function draw() {
  part("no-questions").hidden = scheme.questions.length > 0;
  part("with-patterns").hidden = !scheme.asks_patterns;
  part("add-question").disabled = scheme.questions.length >= page.most.questions;
  part("add-basis").disabled = scheme.bases.length >= page.most.bases;
  for (const field of part("bases").querySelectorAll("input")) field.disabled = !scheme.asks_patterns;
  if (page.fixed) {
    for (const field of form.querySelectorAll("[data-fixed], #asks-patterns")) field.disabled = true;
    for (const control of form.querySelectorAll("[data-structure]")) control.hidden = true;
  }
  clearTimeout(timer);
  timer = setTimeout(preview, PREVIEW_DELAY_MS);
}

let asked = 0;
async function preview() {
  const [turn, frames] = [++asked, part("preview")];
  const reply = await api("POST", frames.dataset.url, read()).catch((error) => error);
  if (turn !== asked) return;
  frames.classList.toggle("stale", !reply.html);
  part("preview-note").textContent = reply.html ? "Try it: nothing there is saved." : `Not shown yet. ${reply.message}`;
  if (!reply.html) return;
  // It loads out of sight and then takes the last one's place, so that nothing flickers.
  const frame = element("iframe", { title: "Preview of the labelling screen", srcdoc: reply.html });
  frame.addEventListener("load", () => {
    while (frame.previousSibling) frame.previousSibling.remove();
  });
  frames.append(frame);
}
new ResizeObserver(([{ target }]) => target.style.setProperty("--scale", target.clientWidth / SCREEN_WIDTH)).observe(part("preview"));

function changed() {
  draw();
  typed.changed();
  part("problem").hidden = true;
  part("saved").textContent = JSON.stringify(read()) === JSON.stringify(typed.stored) ? "" : "Not saved yet";
}

function add(list, item) {
  scheme[list].push(item);
  part(list).appendChild(LISTS[list](item)).querySelector("input").focus();
  changed();
}

part("add-question").addEventListener("click", () => add("questions", { name: "", text: "", type: "scale", required: true }));
part("add-basis").addEventListener("click", () => add("bases", { name: "", label: "", kind: "shallow", hint: "", example: "" }));
part("asks-patterns").addEventListener("input", ({ target }) => (scheme.asks_patterns = target.checked));
form.addEventListener("input", changed);
form.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-move], [data-remove]")) return;
  const card = target.closest("li");
  const list = card.parentNode;
  const place = [...list.children].indexOf(card);
  const moved = scheme[list.id].splice(place, 1);
  card.remove();
  if (target.dataset.move) {
    const to = Math.max(place + Number(target.dataset.move), 0);
    scheme[list.id].splice(to, 0, ...moved);
    list.insertBefore(card, list.children[to] ?? null);
  }
  (target.isConnected ? target : list.nextElementSibling.firstChild).focus();
  changed();
});
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const sent = read();
  try {
    const saved = await api("PATCH", `/api/v1/studies/${page.study}/scheme/`, { ...sent, replaces: typed.base });
    Object.assign(typed, { stored: sent, base: saved.wording_version });
    changed();
    part("restored").hidden = true;
    part("saved").textContent ||= "Saved. Raters see it from their next key.";
  } catch (error) {
    Object.assign(part("problem"), { textContent: error.message, hidden: false });
  }
});

write(page.scheme);
const typed = new TypedWork(`scheme:${page.study}`, { read, write, base: page.version, moved: "The scheme has been changed since, and this does not include those changes." });
