// A small picture of every head's attention, in a grid of layers by heads.
import { element } from "../web/dom.js";

// A blue that shows on a light page and on a dark one.
const INK = [24, 132, 204];
const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/** `packed` is base 64: the rows of the triangle of weights, a byte each. */
function picture(packed, size) {
  const levels = atob(packed);
  const image = new ImageData(size, size);
  for (let from = 0, at = 0; from < size; from++) {
    for (let to = 0; to <= from; to++) image.data.set([...INK, levels.charCodeAt(at++)], 4 * (from * size + to));
  }
  const canvas = element("canvas", { width: size, height: size });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

const buttonOf = (root, layer, head) => root.querySelector(`[data-head="${layer}.${head}"]`);

export function allHeads({ tokens, layers }, choose) {
  const cell = (packed, layer, head) => {
    const name = `Layer ${layer}, head ${head}`;
    const button = element("button", { type: "button", "data-head": `${layer}.${head}`, "aria-label": name, title: name }, picture(packed, tokens.length));
    button.addEventListener("click", () => choose(layer, head));
    button.addEventListener("keydown", (event) => {
      const step = STEPS[event.key];
      const next = step && buttonOf(table, layer + step[0], head + step[1]);
      if (!next) return;
      event.preventDefault();
      next.focus();
      next.click();
    });
    return element("td", {}, button);
  };
  const heads = layers[0].map((_, head) => element("th", { scope: "col" }, String(head)));
  const rows = layers.map((row, layer) =>
    element("tr", {}, element("th", { scope: "row" }, String(layer)), row.map((packed, head) => cell(packed, layer, head))),
  );
  const table = element(
    "table",
    { class: "all-heads" },
    element("caption", {}, "Layers down, heads across"),
    element("thead", {}, element("tr", {}, element("td"), heads)),
    element("tbody", {}, rows),
  );
  return table;
}

/** The chosen head is also the grid's one stop for the Tab key. */
export function markHead(root, layer, head) {
  const chosen = buttonOf(root, layer, head);
  for (const button of root.querySelectorAll("button")) {
    button.setAttribute("aria-pressed", button === chosen);
    button.tabIndex = button === chosen ? 0 : -1;
  }
}
