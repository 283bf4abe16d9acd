// The query and key behind one attention weight, dimension by dimension.
import { element } from "../web/dom.js";
import { tokenText } from "./one-head.js";

const number = (value, digits = 2) => value.toFixed(digits).replace("-", "−");

/** Bars above and below a line, each strip on its own scale. */
function strip(values) {
  const reach = Math.max(...values.map(Math.abs)) || 1;
  const bars = values.map((value, dimension) => {
    const bar = element("span", { class: value < 0 ? "below" : "above", title: `Dimension ${dimension}: ${number(value, 3)}` });
    bar.style.height = `${(50 * Math.abs(value)) / reach}%`;
    return bar;
  });
  return [element("div", { class: "strip", "aria-hidden": "true" }, bars), element("span", { class: "muted small number" }, `±${number(reach, 1)}`)];
}

export function products({ tokens, queries, keys, scores, weights }, from, to) {
  const [query, key] = [queries[from], keys[to]];
  const each = query.map((value, dimension) => value * key[dimension]);
  const token = (place) => element("span", { class: "token" }, tokenText(tokens[place]));
  const figure = (name, text) => element("div", {}, element("dt", {}, name), element("dd", {}, text));
  const score = scores[from][to];
  const rows = each.map((product, at) =>
    element("tr", {}, element("th", { scope: "row" }, String(at)), [query[at], key[at], product].map((value) => element("td", { class: "number" }, number(value, 3)))),
  );
  const headings = ["Dimension", "Query", "Key", "Product"].map((text, at) => element("th", { scope: "col", class: at > 0 && "number" }, text));
  return [
    element("p", {}, "The query of ", token(from), " times the key of ", token(to), `, in each of ${each.length} dimensions.`),
    element("div", { class: "strips" }, Object.entries({ Query: query, Key: key, Product: each }).flatMap(([name, values]) => [element("span", { class: "small" }, name), ...strip(values)])),
    element(
      "dl",
      { class: "stats" },
      figure("Sum of products", number(each.reduce((sum, product) => sum + product))),
      figure("Score", score === null ? "masked" : number(score)),
      figure("Weight", number(weights[from][to], 3)),
    ),
    element("p", { class: "help" }, "Each strip has its own scale, given beside it. The score is the sum after the model's scaling and any position bias or soft cap. A softmax over the token's scores gives the weights."),
    element(
      "details",
      {},
      element("summary", {}, "Table"),
      element("div", { class: "capped" }, element("div", { class: "table", tabindex: 0, role: "group", "aria-label": "Products" }, element("table", {}, element("thead", {}, element("tr", {}, headings)), element("tbody", {}, rows)))),
    ),
  ];
}
