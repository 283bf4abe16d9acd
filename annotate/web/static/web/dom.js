// Building elements without parsing HTML, so that users' text stays text.

/** element("td", {class: "number"}, "12"). An attribute that is false or null is left out. */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat().filter((child) => child != null));
  return node;
}

/** A token's text, with its spaces and line breaks made visible. */
export function visible(text) {
  return text.replaceAll(" ", "␣").replace(/[\r\n]/g, "↵").replaceAll("\t", "⇥");
}
