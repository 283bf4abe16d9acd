// Reading a prefix's text: its direction, its last word, and whether a search finds it.

const WORDS = new Intl.Segmenter(undefined, { granularity: "word" });
const CHARACTERS = new Intl.Segmenter(undefined, { granularity: "grapheme" });
const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;

/** By most letters, since a sentence may well open with a foreign name. */
export function direction(text) {
  if (!RIGHT_TO_LEFT.test(text)) return "ltr";
  const letters = text.match(/\p{L}/gu) ?? [];
  return 2 * letters.filter((letter) => RIGHT_TO_LEFT.test(letter)).length > letters.length ? "rtl" : "ltr";
}

/** The start of the character at `offset`. A token may begin inside an emoji or before an accent. */
export function characterStart(text, offset) {
  return CHARACTERS.segment(text).containing(offset)?.index ?? offset;
}

/** In lower case. A mark of punctuation counts as a word. */
export function lastWord(text) {
  const trimmed = text.trimEnd();
  return WORDS.segment(trimmed).containing(trimmed.length - 1)?.segment.toLowerCase() ?? "";
}

/** The start and end of each place where `text` has one of the terms in `query`, parted by "|". */
export function matches(query, text) {
  const terms = query.split("|").filter((term) => term.trim());
  if (!terms.length) return [];
  const source = terms.map((term) => term.replace(/[\\^$.*+?()[\]{}]/g, "\\$&").replaceAll("'", "['’]")).join("|");
  return [...text.matchAll(new RegExp(source, "giu"))].map((match) => [match.index, match.index + match[0].length]);
}
