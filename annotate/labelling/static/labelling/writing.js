// The commands that write an answer, which the labelling screen and its preview share.

import { scheme } from "./scheme.js";
import { ticking } from "./ticking.js";

/** `none` answers "no pattern". */
export function writingCommands({ grid, editor, cards, questions, aids }, none) {
  const always = {
    questions: () => questions.enter(),
    unwrap: () => grid.unwrap(),
    undo: () => editor.undo(),
    redo: () => editor.redo(),
    note: () => document.getElementById("note").focus(),
  };
  if (!scheme.asks_patterns) {
    const move = (steps) => () => grid.point(grid.below(steps));
    const press = (event, digit) => questions.press(digit);
    return { ...always, up: move(-1), down: move(1), tickIn: press, none: press, describe: always.questions };
  }
  const rows = ticking(grid, editor, () => aids.enabled);
  return {
    ...always,
    ...rows,
    ...aids.commands,
    ...cards.commands,
    tickIn(event, digit) {
      if (digit > editor.patterns.length + 1) return;
      editor.choose(digit - 1);
      rows.tick();
    },
    describe: () => cards.describe(),
    none,
  };
}
