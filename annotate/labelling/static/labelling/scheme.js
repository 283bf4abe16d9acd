// The study's kinds and bases, as the page gives them.

export const { scheme } = JSON.parse(document.getElementById("page").textContent);

/** All that a pattern can be marked as. `name` is the command that does it. */
export const CHOICES = [
  ...scheme.kinds.map(({ name, shortcut }) => ({ name, shortcut, kind: name, basis: "" })),
  ...scheme.bases.map(({ name, shortcut, kind }) => ({ name, shortcut, kind, basis: name })),
];

export const CHOICE_KEYS = Object.fromEntries(
  CHOICES.filter(({ shortcut }) => shortcut).map(({ name, shortcut }) => [shortcut.toLowerCase(), name]),
);

export function kindText({ kind, basis }) {
  const label = scheme.bases.find(({ name }) => name === basis)?.label.toLowerCase();
  return [kind, label].filter(Boolean).join(" · ");
}
