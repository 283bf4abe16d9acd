// Attention in a typed sentence: asks a worker, and keeps the three views in step.
import { probe } from "../runs/probe.js";
import { element } from "../web/dom.js";
import { allHeads, markHead } from "./all-heads.js";
import { oneHead } from "./one-head.js";
import { products } from "./products.js";

const byId = (id) => document.getElementById(id);
const form = byId("sentence");
const job = Number(form.dataset.job);
// The sentence whose grid is on the page, and the pair of its tokens that was chosen.
let drawn = null;
let pair = null;
let control;

function say(text, look = "muted") {
  byId("status").replaceChildren(...(text ? [element("p", { class: look }, text)] : []));
}

function choose(layer, head) {
  byId("layer").value = layer;
  byId("head").value = head;
  show(drawn);
}

async function show(text) {
  control?.abort();
  const { signal } = (control = new AbortController());
  const options = { signal, onWait: say };
  const [layer, head] = ["layer", "head"].map((id) => Number(byId(id).value));
  history.replaceState(null, "", `?${new URLSearchParams({ text, layer, head })}`);
  byId("views").setAttribute("aria-busy", "true");
  try {
    if (text !== drawn) {
      say("Asking the model…");
      const grid = await probe(job, "attention_grid", { text }, options);
      byId("views").hidden = true;
      byId("all-heads").replaceChildren(allHeads(grid, choose));
      [drawn, pair] = [text, null];
    }
    markHead(byId("all-heads"), layer, head);
    const answer = await probe(job, "attention_head", { text, layer, head }, options);
    byId("head-link").textContent = `Layer ${layer}, head ${head}`;
    byId("head-link").href = `${form.dataset.report}heads/${layer}/${head}/`;
    byId("one-head").replaceChildren(
      oneHead(answer, pair, (from, to, byHand) => {
        if (byHand) pair = [from, to];
        byId("products").replaceChildren(...products(answer, from, to));
      }),
    );
    byId("views").hidden = false;
    say("");
  } catch (error) {
    if (signal.aborted) return;
    // What was drawn belongs to another sentence or head, and must not pass for this one.
    byId("views").hidden = true;
    say(error.message, "notice error");
  }
  byId("views").setAttribute("aria-busy", "false");
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  show(byId("text").value);
});
const again = () => byId("text").value && form.requestSubmit();
for (const id of ["layer", "head"]) byId(id).addEventListener("change", again);
again();
