// Drawing the labelling screen from the editor's and the saver's state.

import { element } from "../web/dom.js";
import { drawFeedback, givenColumns } from "./feedback.js";
import { button, explain, notify, showProgress, showStatus } from "./notices.js";
import { Stale } from "./saver.js";
import { scheme } from "./scheme.js";
import { summary } from "./versions.js";
import { BLANK, workOf } from "./work.js";

const part = (id) => document.getElementById(id);
const command = (name) => document.querySelector(`[data-command="${name}"]`);

export function drawAnswer({ grid, cards, questions }, editor, feedback) {
  const columns = editor.patterns.map((pattern, place) => ({
    ...pattern,
    label: place + 1,
    name: `Pattern ${place + 1}${pattern.description && `: ${pattern.description}`}`,
  }));
  const rest = feedback ? givenColumns(feedback) : [{ ...BLANK, label: columns.length + 1, name: "New pattern", spare: true }];
  grid.draw(scheme.asks_patterns ? [...columns, ...rest] : [], editor.active);
  questions.draw();
  if (feedback) for (const row of feedback.differing) grid.lines[row].classList.add("differs");
  else cards.draw();
  if (part("note").value !== editor.note) part("note").value = editor.note;
  part("note").readOnly = editor.locked;
  command("undo").disabled = !editor.canUndo;
  command("redo").disabled = !editor.canRedo;
}

/** All that stays the same while one key is open. `done` means that it cannot be changed. */
export function drawSheet(sheet, done, unsubmitted) {
  part("screen").classList.toggle("done", done);
  part("feedback").hidden = !sheet.feedback;
  part("writing").hidden = Boolean(sheet.feedback);
  if (sheet.feedback) drawFeedback(sheet.feedback, sheet.answer.patterns, sheet.rows.length);
  part("submit-text").textContent = done ? "Continue" : sheet.answer ? "Submit revision" : "Submit";
  command("none").hidden = done || !scheme.asks_patterns;
  command("skip").hidden = done || Boolean(sheet.answer);
  notify("about", ...about(sheet, unsubmitted));
  notify("message");
}

function about({ study, practice, feedback, answer, state, skip_reason }, unsubmitted) {
  if (feedback) return [];
  if (unsubmitted) return ["The study closed before you submitted ", summary(unsubmitted), ". It is kept, in case an admin opens the study again."];
  if (study.state === "closed") return ["The study is closed, so this can no longer be changed."];
  if (practice) return ["A practice key: it does not count, and feedback follows. New here? Read the ", button("guideline", "guideline", "link"), " first."];
  if (study.unblinded) return ["You have seen this study’s results or its model’s keys. Your answers are kept and flagged, but left out of the figures."];
  if (study.state === "paused" && !answer) return ["The study is paused. You can still finish this key."];
  if (answer) return [`You answered ${answer.patterns.length || !scheme.asks_patterns ? "this key" : "“no pattern”"}. That answer stands until you submit a revision.`];
  return state === "skipped" ? ["You skipped this key: ", element("bdi", {}, skip_reason)] : [];
}

export function drawProgress(progress, sheet) {
  const [done, left] = sheet.practice ? [progress.practice_done, progress.practice_left] : [progress.answered + progress.skipped, progress.left];
  const text = sheet.practice ? `Practice: ${done} of ${done + left} done` : `${done.toLocaleString("en")} done, ${left.toLocaleString("en")} left`;
  showProgress(text, done, done + left);
}

/** `idle` is what to say while the rater has changed nothing. */
export function drawSaving({ error, unsaved, touched, backedUp }, idle) {
  if (error instanceof Stale) {
    const what = error.latest.answer && !error.latest.draft ? "submitted" : "changed";
    showStatus("unsaved", "Not saved");
    const choices = element("div", { class: "row" }, button("both", "Keep both", "small primary"), button("mine", "Keep this version"), button("theirs", "Load the other"));
    const theirs = element("p", {}, `This key was ${what} in another tab or window, to `, summary(workOf(error.latest)), ".");
    notify("trouble", theirs, element("p", {}, "What you wrote is still here. A version that you do not keep is set aside."), choices);
  } else if (error) {
    showStatus("unsaved", backedUp ? "Not saved yet: kept in this browser" : "Not saved: keep this tab open");
    notify("trouble", ...explain(error), " You can go on working: the draft is sent as soon as it can be.");
  } else {
    showStatus(unsaved ? "saving" : "saved", unsaved ? "Saving…" : touched ? "Draft saved" : idle);
    notify("trouble");
  }
}
