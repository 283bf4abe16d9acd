// The labelling screen: opening a key, finishing it, and going on to the next.

import { Aids } from "./aids.js";
import { Cards, leaveOnEnter, storable } from "./cards.js";
import { Clock } from "./clock.js";
import { ask, guidelineVersion, updateGuideline } from "./dialogs.js";
import { Editor } from "./editor.js";
import { Grid } from "./grid.js";
import { button, explain, notify, showStatus } from "./notices.js";
import { Questions } from "./questions.js";
import { leftUnsaved, Saver, Stale } from "./saver.js";
import { CHOICE_KEYS, faultOf, fitted, scheme } from "./scheme.js";
import { call } from "./server.js";
import { listen } from "./shortcuts.js";
import { offerUnsent } from "./unsent.js";
import { both, SetAside } from "./versions.js";
import { drawAnswer, drawProgress, drawSaving, drawSheet } from "./view.js";
import { responded, same, workOf } from "./work.js";
import { writingCommands } from "./writing.js";

const part = (id) => document.getElementById(id);
const root = part("screen");
const page = JSON.parse(part("page").textContent);
const studyPath = `studies/${page.study}`;

const grid = new Grid(part("grid"));
const editor = new Editor();
const home = () => grid.focus();
const cards = new Cards(editor, home);
const questions = new Questions(editor, home);
const aids = new Aids(grid, editor);
const clock = new Clock();
let sheet = null;
/** Null while the key on view cannot be changed. */
let saver = null;
let aside = null;
let busy = false;

function work() {
  const { patterns, responses, note } = editor;
  return { patterns, responses, note, aids: [...editor.aids], active_seconds: clock.seconds, scheme_version: scheme.version };
}

function load(begun) {
  editor.load(fitted(begun));
  clock.start(begun.active_seconds);
}

function open(next, idle = "Nothing to save yet") {
  // The page holds the scheme as it was when the page was loaded.
  if (next.study.wording_version !== scheme.wording_version) return leave(`${page.url}${next.id}/`);
  sheet = next;
  const done = Boolean(sheet.feedback) || sheet.study.state === "closed";
  grid.load(sheet.rows, sheet.study.show_next_tokens && !sheet.practice);
  root.dataset.assignment = sheet.id;
  root.dataset.practice = sheet.practice;
  aside = new SetAside(sheet);
  const unsubmitted = done && (leftUnsaved(sheet)?.work ?? sheet.draft);
  drawSheet(sheet, done, unsubmitted);
  const saved = sheet.draft && !done ? "Draft saved" : sheet.answer ? "Answer submitted" : idle;
  const own = new Saver(sheet, work, () => saver === own && drawSaving(own, saved));
  saver = done ? null : own;
  if (done) load(sheet.answer || unsubmitted || { patterns: [] });
  else saver.resume(load);
  editor.lock(done);
  aids.start(sheet.study.selection_aids && scheme.asks_patterns && !done);
  questions.start();
  drawSaving(own, saved);
  grid.present();
  requestAnimationFrame(() => setTimeout(onceDrawn));
}

function onceDrawn() {
  // So that a reload comes back to this key, even if its reservation has lapsed.
  history.replaceState(null, "", `${page.url}${sheet.id}/`);
  // If one fails, the next key tries again.
  Promise.allSettled([updateProgress(sheet), checkGuideline(sheet), offerUnsent(sheet.id)]);
}

async function updateProgress(opened) {
  const progress = await call("GET", `${studyPath}/progress`);
  if (opened.id === sheet.id) drawProgress(progress, sheet);
}

async function checkGuideline({ study }) {
  if (await updateGuideline(study)) notify("about", "The ", button("guideline", "guideline", "link"), " has changed. Please read it again.");
}

/** Follow what another tab has saved, so that work here does not start from an older draft. */
async function catchUp() {
  const own = saver;
  const atRest = () => own && own === saver && !busy && !own.unsaved && !own.error;
  if (!atRest()) return;
  const latest = await call("GET", `assignments/${sheet.id}`).catch(() => null);
  if (atRest() && latest?.revision > own.revision) open(latest);
}

/** Run `step` with the screen held still. If it fails, say so after `failure`, which it can reword. */
async function attempt(failure, step) {
  if (busy) return;
  busy = true;
  root.setAttribute("aria-busy", true);
  if (sheet) editor.lock(true);
  try {
    await step((reworded) => (failure = reworded));
  } catch (error) {
    if (error.status === undefined && !(error instanceof Stale)) throw error;
    if (saver) {
      editor.lock(false);
      saver.report();
    } else if (!sheet) showStatus("unsaved", "No key loaded");
    notify("message", `${failure} `, ...(error instanceof Stale ? ["Choose a version first."] : explain(error)));
  } finally {
    busy = false;
    root.setAttribute("aria-busy", false);
  }
}

async function advance(claimed, idle) {
  const { assignment } = claimed ?? (await call("POST", `${studyPath}/claim`));
  if (assignment) open(assignment, idle);
  else leave(page.done_url);
}

async function reopen(id) {
  open(await call("GET", `assignments/${id}`));
}

function leave(url) {
  saver = null;
  location.assign(url);
}

function start() {
  return attempt("No key could be loaded. Submit tries again.", () => (page.assignment && !sheet ? reopen(page.assignment) : advance()));
}

function send() {
  return attempt("Not submitted. Your work is kept.", async (reword) => {
    showStatus("saving", "Submitting…");
    const onward = !sheet.practice && !sheet.answer;
    const reply = await saver.submit({ guideline_version: guidelineVersion(), claim_next: onward });
    aside.clear();
    reword("Your answer is in, but what follows could not be loaded. Submit goes on.");
    if (sheet.practice) await reopen(sheet.id);
    else if (onward) await advance(reply?.next, "Last answer submitted");
    else leave(page.history_url);
  });
}

function submit() {
  if (!saver) return start();
  if (!editor.written.length && scheme.asks_patterns) return answerNone();
  const faults = editor.patterns.map((pattern) => faultOf(pattern));
  const place = faults.findIndex(Boolean);
  if (place < 0) return questionsAnswered() && send();
  editor.choose(place);
  notify("message", `Pattern ${place + 1} ${faults[place].text}`);
  if (faults[place].lack === "description") cards.describe();
  else home();
}

function questionsAnswered() {
  const lack = questions.lacking(!scheme.asks_patterns);
  if (lack) notify("message", lack);
  return !lack;
}

async function answerNone() {
  if (editor.locked || !questionsAnswered()) return;
  part("none-drops").hidden = !editor.written.length;
  if (!(await ask("none-dialog"))) return;
  putInPlace({ patterns: [] });
  await send();
}

async function skip() {
  if (editor.locked || sheet.answer || !(await ask("skip-dialog"))) return;
  await attempt("Not skipped.", async () => {
    const reply = await saver.skip({ reason: storable(part("skip-reason").value), claim_next: true });
    part("skip-reason").value = "";
    await advance(reply.next, "Last key skipped");
  });
}

/** Replace the work on the screen, and set it aside. */
function putInPlace(other) {
  aside.add(work());
  editor.replace(fitted(other));
}

/** End a clash with another tab. Whichever version is not chosen is set aside. */
function settle(choice) {
  const theirs = workOf(saver.error.latest);
  if (choice === "both") editor.replace(both(fitted(theirs), work()));
  const overruled = responded(theirs.responses).some(([name, value]) => editor.responses[name] !== value);
  if (choice === "mine" || (choice === "both" && overruled)) aside.add(theirs);
  saver.settle(choice === "theirs" ? putInPlace : undefined);
  sheet = saver.sheet;
  if (sheet.feedback) return attempt("No key could be loaded.", () => reopen(sheet.id));
  drawSheet(sheet, false);
  redraw();
  home();
}

function redraw() {
  drawAnswer({ grid, cards, questions }, editor, sheet.feedback);
  part("revising").hidden = !saver || !sheet.answer || same(sheet.answer, work());
  aside.draw(saver && work());
}

const writing = writingCommands({ grid, editor, cards, questions, aids }, answerNone);
const onKey = {
  ...writing,
  describe: () => (saver ? writing.describe() : submit()),
  skip,
  both: () => settle("both"),
  mine: () => settle("mine"),
  theirs: () => settle("theirs"),
  discard: () => putInPlace(sheet.answer),
  "bring-back": (event) => editor.replace(fitted(aside.swap(Number(event.target.value), work()))),
};
listen({
  ...Object.fromEntries(Object.entries(onKey).map(([name, run]) => [name, (...given) => sheet && !busy && run(...given)])),
  submit,
  help: () => ask("help-dialog"),
  guideline: () => ask("guideline-dialog"),
  history: () => location.assign(page.history_url),
}, home, CHOICE_KEYS);

editor.addEventListener("redraw", redraw);
editor.addEventListener("change", () => {
  notify("message");
  saver.changed();
});
part("note").addEventListener("input", (event) => editor.replace({ note: storable(event.target.value) }, event.target));
leaveOnEnter(part("note"), home);

addEventListener("online", () => saver?.save());
document.addEventListener("visibilitychange", () => saver?.save({ keepalive: document.hidden }));
addEventListener("focus", catchUp);
addEventListener("beforeunload", (event) => saver?.unsaved && !saver.backedUp && event.preventDefault());
// The Back button can bring back a page whose key was finished as it was left.
addEventListener("pageshow", (event) => event.persisted && location.reload());
start();
