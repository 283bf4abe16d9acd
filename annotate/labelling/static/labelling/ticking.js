// Ticking rows by hand: a click, a drag, a range, and the same from the keyboard.

/** Listens to the pointer, and returns the commands. Without `runs()`, rows go one at a time. */
export function ticking(grid, editor, runs) {
  /** The run being drawn: where it began, whether it ticks, and the ticks that it began with. */
  let run = null;
  let dragging = false;

  function begin(row, on = !editor.current.rows.includes(row)) {
    run = { from: row, on, base: editor.current.rows, column: editor.active };
    extend(row);
  }

  function extend(row, aid) {
    const rows = grid.between(run.from, row);
    editor.tick(rows, run.on, run, run.base);
    if (rows.length > 1) editor.used(aid);
    Object.assign(run, { to: row, result: editor.patterns, order: grid.order });
    grid.point(row);
  }

  // Anything else that changed the ticks or moved the rows has ended the run.
  const live = () => run?.result === editor.patterns && run.order === grid.order && run.column === editor.active;

  function press(event) {
    if (event.button || event.target.closest("button")) return;
    const column = event.target.closest("[data-column]");
    const line = event.target.closest("[data-row]");
    if (column && !column.matches(".given")) editor.choose(Number(column.dataset.column));
    if (!line) return;
    const row = Number(line.dataset.row);
    if (!event.shiftKey || !runs()) return begin(row);
    if (!live()) begin(grid.cursor, true);
    extend(row, "range");
  }

  let touch = false;
  grid.root.addEventListener("pointerdown", (event) => {
    // A finger may be about to scroll, so it ticks only when it lifts.
    touch = event.pointerType === "touch";
    if (touch) return;
    press(event);
    dragging = !event.button && runs() && Boolean(event.target.closest("[data-row]")) && !event.target.closest("button");
  });
  grid.root.addEventListener("click", (event) => touch && press(event));
  grid.root.addEventListener("pointermove", (event) => {
    dragging &&= event.buttons === 1 && live();
    const row = Number(event.target.closest("[data-row]")?.dataset.row ?? NaN);
    if (dragging && row >= 0 && row !== run.to) extend(row, "drag");
  });
  addEventListener("pointerup", () => (dragging = false));

  const move = (steps) => (event) => {
    const row = grid.below(steps);
    if (!event.shiftKey || !runs()) return grid.point(row);
    if (!live() || run.to !== grid.cursor) begin(grid.cursor, true);
    extend(row, "range");
  };
  return { up: move(-1), down: move(1), top: move(-Infinity), bottom: move(Infinity), tick: () => begin(grid.cursor) };
}
