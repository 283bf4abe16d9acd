// The verification screen: someone else's descriptions, and prefixes to sort by them.

import { element } from "../web/dom.js";
import { forget, keep, recall } from "../web/storage.js";
import { ask } from "./dialogs.js";
import { Editor } from "./editor.js";
import { Grid } from "./grid.js";
import { button, explain, notify, showProgress, showStatus } from "./notices.js";
import { call } from "./server.js";
import { listen } from "./shortcuts.js";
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
  await call("POST", `verifications/${task.id}/submit`, { rows: editor.current.rows });
  forget(copyName());
  await advance();
}

/** Run `step` with the screen held still. If it fails, the ticks stay. */
async function attempt(step) {
  if (busy) return;
  busy = editor.locked = true;
  root.setAttribute("aria-busy", true);
  notify("message");
  try {
    await step();
  } catch (error) {
    editor.locked = false;
    // A 409 means that another tab has answered or the study has closed, so trying again is no use yet.
    const onward = error.status === 409 ? [" Your ticks are kept in this browser. ", button("onward", "Go on")] : [" Submit to try again."];
    notify("message", ...explain(error), ...onward);
  } finally {
    busy = false;
    root.setAttribute("aria-busy", false);
  }
}

async function submit() {
  if (!task) return attempt(advance);
  if (!busy && (editor.current.rows.length || (await ask("none-dialog")))) await attempt(send);
}

// Nothing records the aids that a verifier uses, so rows are ticked one at a time.
const onKey = { ...ticking(grid, editor, () => false), unwrap: () => grid.unwrap(), undo: () => editor.undo(), redo: () => editor.redo() };
listen({
  ...Object.fromEntries(Object.entries(onKey).map(([name, run]) => [name, (event) => task && run(event)])),
  submit,
  onward: () => attempt(advance),
  help: () => ask("help-dialog"),
}, () => grid.focus());

editor.addEventListener("redraw", () => grid.draw([{ ...editor.current, label: "✓", name: "Fits" }], 0));
editor.addEventListener("change", () => {
  if (keep(copyName(), editor.current.rows)) showStatus("saved", "Ticks kept in this browser");
  else showStatus("unsaved", "Not saved until you submit");
});
// Follow another tab's ticks, or the next click here would overwrite them.
addEventListener("storage", ({ key, newValue }) => {
  if (task && newValue && key.endsWith(copyName())) editor.edit({ rows: JSON.parse(newValue) });
});
submit();
