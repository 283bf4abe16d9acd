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

function fold(text) {
  return text.normalize("NFKC").toLowerCase();
}

/** In lower case. A mark of punctuation counts as a word. */
export function lastWord(text) {
  const trimmed = text.trimEnd();
  return fold(WORDS.segment(trimmed).containing(trimmed.length - 1)?.segment ?? "");
}

/** Whether `text` holds any of the terms in `query`, which are parted by "|". */
export function finds(query, text) {
  const folded = fold(text);
  return fold(query).split("|").some((term) => term.trim() && folded.includes(term));
}
