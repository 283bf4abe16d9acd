// A rater's work on one key, as plain data: patterns, a note, the aids used and the time taken.

export const BLANK = { description: "", kind: "", basis: "", rows: [] };

export function isBlank(pattern) {
  return !pattern.rows.length && !pattern.description.trim();
}

/** What the server holds of an assignment: its draft, or else its answer. */
export function workOf(sheet) {
  return sheet.draft ?? sheet.answer ?? { patterns: [], note: "", aids: [], active_seconds: 0 };
}

/** Whether both would be stored as the same answer. */
export function same(one, other) {
  return Boolean(one && other) && signature(one) === signature(other);
}

function signature({ patterns, note }) {
  const written = patterns.filter((pattern) => !isBlank(pattern));
  return JSON.stringify([note, written.map((p) => [p.description.trim().split(/\s+/), p.kind, p.basis, p.rows])]);
}
