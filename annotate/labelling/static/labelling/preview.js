// The labelling screen as the scheme's editor shows it: a made-up key to try, with nothing saved.

import { Aids } from "./aids.js";
import { Cards } from "./cards.js";
import { ask } from "./dialogs.js";
import { Editor } from "./editor.js";
import { Grid } from "./grid.js";
import { notify, showProgress, showStatus } from "./notices.js";
import { Questions } from "./questions.js";
import { CHOICE_KEYS, scheme } from "./scheme.js";
import { listen } from "./shortcuts.js";
import { drawAnswer } from "./view.js";
import { writingCommands } from "./writing.js";

const page = JSON.parse(document.getElementById("page").textContent);
const grid = new Grid(document.getElementById("grid"));
const editor = new Editor();
// Not the grid's own method, which would take the focus from the editor as the rows load.
grid.focus = () => {};
const home = () => grid.root.focus({ preventScroll: true });
const [cards, questions, aids] = [new Cards(editor, home), new Questions(editor, home), new Aids(grid, editor)];
const finish = () => notify("message", questions.lacking(!scheme.asks_patterns) ?? "This is a preview, so nothing is sent.");

listen({
  ...writingCommands({ grid, editor, cards, questions, aids }, finish),
  submit: finish,
  skip: finish,
  help: () => ask("help-dialog"),
  guideline: () => ask("guideline-dialog"),
}, home, CHOICE_KEYS);
addEventListener("click", (event) => event.target.closest("a") && event.preventDefault());
editor.addEventListener("change", () => notify("message"));
editor.addEventListener("redraw", () => drawAnswer({ grid, cards, questions }, editor));

grid.load(page.rows);
aids.start(page.selection_aids && scheme.asks_patterns);
editor.lock(false);
questions.start();
grid.present();
showProgress("A made-up key", 0, 1);
showStatus("saved", "Preview");
document.getElementById("screen").setAttribute("aria-busy", false);
