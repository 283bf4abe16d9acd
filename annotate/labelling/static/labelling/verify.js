// The verification screen: someone else's descriptions, and prefixes to sort by them.

import { element } from "../web/dom.js";
import { ask } from "./dialogs.js";
import { Editor } from "./editor.js";
import { Grid } from "./grid.js";
import { explain, notify, showProgress, showStatus } from "./notices.js";
import { call } from "./server.js";
import { listen } from "./shortcuts.js";
import { forget, keep, recall } from "./storage.js";
import { ticking } from "./ticking.js";
import { BLANK } from "./work.js";

const part = (id) => document.getElementById(id);
const root = part("screen");
const page = JSON.parse(part("page").textContent);
const grid = new Grid(part("grid"));
const editor = new Editor();
let task = null;
let busy = false;

const copyName = () => `sorting:${task.id}`;

async function advance() {
  const { verification, progress } = await call("POST", `studies/${page.study}/verify`);
  if (!verification) return location.assign(page.done_url);
  const kept = recall(`sorting:${verification.id}`);
  showStatus("saved", kept ? "Ticks kept in this browser" : task ? "Last answer submitted" : "Nothing to save yet");
  task = verification;
  root.dataset.assignment = task.id;
  showProgress(`${progress.verified} verified, ${Math.max(progress.to_verify, 1)} left`, progress.verified, progress.verified + Math.max(progress.to_verify, 1));
  part("descriptions").replaceChildren(...task.descriptions.map((text) => element("li", { dir: "auto" }, text)));
  grid.load(task.rows);
  grid.arrange();
  editor.load({ patterns: [{ ...BLANK, kind: page.scheme.kinds[0].name, rows: kept ?? [] }] });
  editor.lock(false);
  grid.present();
}

async function send() {
  try {
    await call("POST", `verifications/${task.id}/submit`, { rows: editor.current.rows });
  } catch (error) {
    // Another tab has answered, or the study has closed. Either way this one is over.
    if (error.status !== 409) throw error;
    notify("message", error.message);
  }
  forget(copyName());
}

async function submit() {
  if (busy || (task && !editor.current.rows.length && !(await ask("none-dialog")))) return;
  busy = editor.locked = true;
  root.setAttribute("aria-busy", true);
  notify("message");
  try {
    if (task) await send();
    await advance();
  } catch (error) {
    editor.locked = false;
    notify("message", ...explain(error), " Submit to try again.");
  } finally {
    busy = false;
    root.setAttribute("aria-busy", false);
  }
}

// Nothing records the aids that a verifier uses, so rows are ticked one at a time.
const onKey = { ...ticking(grid, editor, () => false), unwrap: () => grid.unwrap(), undo: () => editor.undo(), redo: () => editor.redo() };
listen({
  ...Object.fromEntries(Object.entries(onKey).map(([name, run]) => [name, (event) => task && run(event)])),
  submit,
  help: () => ask("help-dialog"),
}, () => grid.focus());

editor.addEventListener("redraw", () => grid.draw([{ ...editor.current, label: "✓", name: "Fits" }], 0));
editor.addEventListener("change", () => {
  if (keep(copyName(), editor.current.rows)) showStatus("saved", "Ticks kept in this browser");
  else showStatus("unsaved", "Not saved until you submit");
});
submit();
