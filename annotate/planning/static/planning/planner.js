// Keeps the plan on the form for a new study in step with its numbers.
import { element } from "../web/dom.js";

const card = document.querySelector("[data-planner]");
const form = card.closest("form");
const holder = card.querySelector(".plan");
const ofSize = "run other_runs keys_per_layer layers keys annotators_per_key overlap_share decoy_share".split(" ");
let asked, timer;

function query() {
  const sizes = [...new FormData(form)].filter(([name]) => ofSize.includes(name));
  const guesses = [...card.querySelectorAll("input")].map(({ name, value }) => [name, value]);
  return new URLSearchParams([...sizes, ...guesses]).toString();
}

async function refresh() {
  const mine = query();
  if (mine === asked) return;
  asked = mine;
  holder.setAttribute("aria-busy", "true");
  const response = await fetch(`${card.dataset.planner}?${mine}`).catch(() => null);
  const html = response?.ok && !response.redirected ? await response.text() : null;
  // A slower answer to older numbers must not replace a newer one.
  if (mine !== asked) return;
  if (html === null) {
    asked = null;
    holder.replaceChildren(element("p", { class: "muted" }, "The plan could not be loaded. The study can still be made."));
  } else holder.replaceChildren(...new DOMParser().parseFromString(html, "text/html").body.childNodes);
  holder.setAttribute("aria-busy", "false");
}

form.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(refresh, 250);
});
refresh();
