// Keeping an edit of the guideline until it is saved, on the editor's page and the guideline's.
import { copiesBeyond, TypedWork } from "../web/typed-work.js";

const { subject, text, version } = document.getElementById("current").dataset;
const field = document.querySelector("textarea[name=text]");
if (field) {
  const typed = new TypedWork(subject, {
    read: () => field.value.trim(),
    write: (work) => (field.value = work),
    stored: text.trim(),
    base: version,
    moved: `Version ${version} has been saved since, and your text does not include its changes.`,
  });
  field.addEventListener("input", () => typed.changed());
} else {
  document.getElementById("unsaved").hidden = !copiesBeyond(subject, text).length;
}
