// What the screen tells the rater: progress, whether the work is saved, and what went wrong.

import { element } from "../web/dom.js";
import { signedOut } from "./server.js";

const part = (id) => document.getElementById(id);

export function showProgress(text, done, total) {
  part("progress-text").textContent = text;
  Object.assign(part("progress"), { max: total || 1, value: done });
}

/** `state` is "saved", "saving" or "unsaved". */
export function showStatus(state, text) {
  part("status").dataset.state = state;
  if (part("status").textContent !== text) part("status").textContent = text;
}

/** Fill the notice with this id, or with no content hide it. */
export function notify(id, ...content) {
  const fresh = element("div", {}, ...content);
  // Left alone when it is unchanged, or a screen reader would repeat it on each retry.
  if (fresh.textContent !== part(id).textContent) part(id).replaceChildren(...fresh.childNodes);
  part(id).hidden = !content.length;
}

/** An API error as a sentence, with the way out where there is one. */
export function explain(error) {
  if (error.status === 404) return ["This is no longer open to the person signed in here. Check who that is, or ask the study’s admin."];
  if (!signedOut(error)) return [error.message];
  const href = `${part("screen").dataset.signIn}?next=${encodeURIComponent(location.pathname)}`;
  return ["You have been signed out. ", element("a", { href, target: "_blank" }, "Sign in again"), "."];
}

export function button(command, text, style = "small") {
  return element("button", { type: "button", class: style, "data-command": command }, text);
}
