// The screen's dialogs.

import { call } from "./server.js";
import { keep, recall } from "../web/storage.js";

/** Show a dialog. Resolves to whether it was closed by its "yes" button. */
export function ask(id) {
  const dialog = document.getElementById(id);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

// A dialog that is only read closes on the key that opened it, and on a click outside it.
for (const dialog of document.querySelectorAll("dialog[data-key]")) {
  dialog.addEventListener("keydown", (event) => {
    if (event.key.toLowerCase() !== dialog.dataset.key || event.repeat || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    dialog.close();
  });
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
}

/** The version of the guideline that its dialog holds, which is the one an answer is made under. */
export function guidelineVersion() {
  return Number(document.getElementById("guideline-version").textContent);
}

/** Bring the dialog up to the study's version. Resolves to whether that is new to this browser. */
export async function updateGuideline(study) {
  if (study.guideline_version !== guidelineVersion()) {
    const latest = await call("GET", `studies/${study.id}/guideline`);
    // Rendered by the server from Markdown, with any HTML in it escaped.
    document.getElementById("guideline-text").innerHTML = latest.html;
    document.getElementById("guideline-version").textContent = latest.version;
  }
  const seen = recall(`guideline:${study.id}`);
  keep(`guideline:${study.id}`, guidelineVersion());
  return seen !== null && seen < guidelineVersion();
}
