// Running commands from the keyboard, and from buttons that name one in `data-command`.

const KEYS = {
  ArrowUp: "up", k: "up", ArrowDown: "down", j: "down", Home: "top", End: "bottom",
  ArrowLeft: "previous", ArrowRight: "following", " ": "tick",
  n: "new", Enter: "describe", Delete: "remove",
  a: "all", i: "invert", e: "same", "/": "search", f: "search", l: "group", d: "dim", u: "unwrap",
  "Ctrl+z": "undo", "Ctrl+Shift+z": "redo", "Ctrl+y": "redo", "Ctrl+Enter": "submit",
  0: "none", x: "skip", o: "note", q: "questions", g: "guideline", h: "history", "?": "help",
};
const REPEATING = new Set(["up", "down", "previous", "following", "undo", "redo"]);

/** Safari sends the Enter that ends a composition after it has ended, with only the code to tell. */
export function composing(event) {
  return event.isComposing || event.keyCode === 229;
}

/** Letters go by what they type and digits by where they are, since AZERTY shifts its digits. */
export function keyName({ key = "", code = "" }) {
  if (key === "/" || key === "?") return key;
  if (/^Digit\d$/.test(code)) return code.at(-1);
  // A layout with no Latin letters goes by where they would be.
  if (/^Key[A-Z]$/.test(code) && /^\P{ASCII}$/u.test(key)) return code.at(-1).toLowerCase();
  return key.length === 1 ? key.toLowerCase() : key;
}

function commandOf(event, moreKeys) {
  const key = keyName(event);
  if (event.ctrlKey || event.metaKey) return KEYS[`Ctrl+${event.shiftKey ? "Shift+" : ""}${key}`];
  return /^[1-9]$/.test(key) ? "tickIn" : KEYS[key] ?? moreKeys[key];
}

/** `commands` maps a name to a function of the event and its key. `home` gets the focus back. */
export function listen(commands, home, moreKeys = {}) {
  addEventListener("keydown", (event) => {
    if (composing(event) || event.altKey || event.defaultPrevented || document.querySelector("dialog[open]")) return;
    const name = commandOf(event, moreKeys);
    if (!commands[name]) return;
    // Submitting is the one chord that means nothing to a text field.
    if (event.target.closest("input:not([type=radio]), textarea, select") && name !== "submit") return;
    if (event.target.closest("button, a") && (name === "tick" || name === "describe")) return;
    event.preventDefault();
    if (event.repeat && !REPEATING.has(name)) return;
    if (event.target.closest("button, a")) home();
    commands[name](event, keyName(event));
  });
  addEventListener("click", (event) => {
    const name = event.target.closest("[data-command]")?.dataset.command;
    if (!commands[name]) return;
    // After a click, Space and Enter should go on meaning the rows and not this button.
    if (event.detail) home();
    commands[name](event);
  });
}
