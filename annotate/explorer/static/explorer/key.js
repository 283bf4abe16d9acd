// A key's page: the heat map, the value's tokens, and trying the key on typed text.
import { probe } from "../runs/probe.js";
import { element, visible } from "../web/dom.js";
import { answerIn, percent, signed, table, token } from "./parts.js";

const page = document.getElementById("key").dataset;
const key = { layer: Number(page.layer), index: Number(page.index) };
const ask = (name, more, options) => probe(Number(page.run), name, { ...key, ...more }, options);
const rows = [...document.querySelectorAll("[data-heat]")].map((row) => ({ row, ...JSON.parse(row.dataset.heat) }));

function shade(span, coefficient) {
  const level = Math.min(1, Math.abs(coefficient / (Number(page.top) || 1)));
  span.style.setProperty("--level", `${Math.round(level * 100)}%`);
  span.classList.toggle("below", coefficient < 0);
  span.title = coefficient.toFixed(3);
  return span;
}

async function paintTriggers() {
  const paint = ({ row, coefficients, last }) => {
    const spans = row.querySelectorAll(".heat > span");
    if (coefficients) spans.forEach((span, place) => shade(span, coefficients.at(place - spans.length)));
    else shade(spans[spans.length - 1], last);
  };
  rows.forEach(paint);
  // An all-key run stores only the last token's coefficient.
  const bare = rows.filter((one) => !one.coefficients);
  if (!bare.length) return;
  const state = document.getElementById("heat-state");
  const legend = [...state.childNodes];
  state.textContent = "Shading the other tokens…";
  try {
    const { coefficients } = await ask("token_coefficients", { sequences: bare.map((one) => one.ids) });
    bare.forEach((one, place) => paint({ ...one, coefficients: coefficients[place] }));
    state.replaceChildren(...legend);
  } catch (error) {
    state.textContent = `Only last tokens are shaded. ${error.message}`;
  }
}

async function valueTokens(options) {
  const { promotes, suppresses } = await ask("value_tokens", { sign: page.sign }, options);
  const mark = (list, word, tone) =>
    list.map((one) => {
      const matches = rows.filter(({ next }) => next === one.id);
      for (const { row } of matches) row.querySelector(".next").append(" ", element("span", { class: `badge ${tone}` }, word));
      const count = matches.filter(({ row }) => row.dataset.rank).length;
      return [[token(one.text), count ? element("span", { class: `badge ${tone}` }, `×${count}`) : null], signed(one.score)];
    });
  document.getElementById("value-known")?.remove();
  return [
    element(
      "div",
      { class: "pair" },
      table(["Promotes", "#Logit"], mark(promotes, "promoted", "success"), "compact"),
      table(["Suppresses", "#Logit"], mark(suppresses, "suppressed", "error"), "compact"),
    ),
    element("p", { class: "help" }, "The value, read through the final norm's gain and the output embedding. Only the differences between logits matter. ×n marks a token that follows n of the ranked triggers, the folded ranks included."),
  ];
}

async function onText(text, options) {
  const { tokens } = await ask("key_on_text", { text }, options);
  const spans = tokens.map((one) =>
    shade(element("span", {}, visible(one.text) || "…", element("small", {}, signed(one.coefficient))), one.coefficient),
  );
  return [element("div", { class: "heat typed", dir: "auto" }, spans)];
}

async function scaled(text, options) {
  const scale = document.getElementById("scale").valueAsNumber;
  const positions = document.getElementById("positions").value;
  const found = await ask("scale_key", { text, scale, positions }, options);
  const list = (title, tokens) =>
    table([title, "#Before", "#After"], tokens.map((one) => [token(one.text), percent(one.before), percent(one.after)]), "compact");
  const summary =
    `The ${page.unit}'s coefficient on the last token is ${signed(found.coefficient)}. Multiplying it by ${scale} ` +
    `moves ${percent(found.moved)} of the next token's probability (KL divergence ${found.kl.toPrecision(2)} nats).`;
  return [
    element("p", {}, summary),
    element("div", { class: "pair" }, list("Likeliest after", found.after), list("Gains most", found.gained), list("Loses most", found.lost)),
  ];
}

document.getElementById("try").addEventListener("submit", (event) => {
  event.preventDefault();
  const draw = event.submitter?.name === "scale" ? scaled : onText;
  answerIn(document.getElementById("tried"), (options) => draw(document.getElementById("text").value, options));
});

const filters = [...document.querySelectorAll("[data-ranks]")];
for (const button of filters) {
  button.addEventListener("click", () => {
    const on = button.ariaPressed !== "true";
    for (const other of filters) other.ariaPressed = String(on && other === button);
    const ranks = button.dataset.ranks.split(",");
    for (const { row } of rows) {
      if (!row.closest(".more") && row.dataset.rank) row.hidden = on && !ranks.includes(row.dataset.rank);
    }
  });
}

answerIn(document.getElementById("value"), valueTokens);
paintTriggers();
