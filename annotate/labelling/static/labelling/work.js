// A rater's work on one key, as plain data: patterns, responses, a note, the aids used and the time taken.

export const BLANK = { description: "", kind: "", basis: "", rows: [] };

export function isBlank(pattern) {
  return !pattern.rows.length && !pattern.description.trim();
}

/** The name and response of each question that has one, in a fixed order. */
export function responded(responses = {}) {
  return Object.keys(responses).sort().map((name) => [name, responses[name]]).filter(([, value]) => String(value ?? "").trim());
}

/** What the server holds of an assignment: its draft, or else its answer. */
export function workOf(sheet) {
  return sheet.draft ?? sheet.answer ?? { patterns: [], responses: {}, note: "", aids: [], active_seconds: 0 };
}

/** Whether both would be stored as the same answer. */
export function same(one, other) {
  return Boolean(one && other) && signature(one) === signature(other);
}

function signature({ patterns, responses, note }) {
  const written = patterns.filter((pattern) => !isBlank(pattern));
  return JSON.stringify([note, responded(responses), written.map((p) => [p.description.trim().split(/\s+/), p.kind, p.basis, p.rows])]);
}
