// The study's kinds and bases, as the page gives them.

import { isBlank } from "./work.js";

export const { scheme } = JSON.parse(document.getElementById("page").textContent);

/** All that a pattern can be marked as. `name` is the command that does it. */
export const CHOICES = [
  ...scheme.kinds.map(({ name, shortcut }) => ({ name, shortcut, kind: name, basis: "" })),
  ...scheme.bases.map(({ name, shortcut, kind }) => ({ name: `basis:${name}`, shortcut, kind, basis: name })),
];

export const CHOICE_KEYS = Object.fromEntries(
  CHOICES.filter(({ shortcut }) => shortcut).map(({ name, shortcut }) => [shortcut.toLowerCase(), name]),
);

export function kindText({ kind, basis }) {
  const label = scheme.bases.find(({ name }) => name === basis)?.label.toLowerCase();
  return [kind, label].filter(Boolean).join(" · ");
}

/** A draft from before the scheme changed, less whatever would now mean something else. */
export function fitted(work) {
  if ((work.scheme_version ?? scheme.version) === scheme.version) return work;
  const offered = ({ kind, basis }) => CHOICES.some((choice) => choice.kind === kind && choice.basis === basis);
  const patterns = work.patterns.map((pattern) => (offered(pattern) ? pattern : { ...pattern, kind: "", basis: "" }));
  return { ...work, patterns: scheme.asks_patterns ? patterns : [], responses: {} };
}

/** What a pattern lacks, as `{lack, text}`, or null. The server checks the same again. */
export function faultOf(pattern) {
  if (isBlank(pattern)) return null;
  const count = pattern.rows.length;
  if (count < scheme.fewest_rows) {
    return { lack: "rows", text: `covers ${count} prefix${count === 1 ? "" : "es"}. A pattern needs at least ${scheme.fewest_rows}.` };
  }
  if (!pattern.description.trim()) return { lack: "description", text: "needs a description." };
  return pattern.kind ? null : { lack: "kind", text: `needs a kind: ${scheme.kinds.map(({ name }) => name).join(" or ")}.` };
}
