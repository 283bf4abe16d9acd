// Small behaviours that any page can ask for with a data attribute.

// <form data-confirm="Are you sure?">
addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// <button type="button" data-copy="id-of-source">
addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const source = document.getElementById(button.dataset.copy);
  try {
    await navigator.clipboard.writeText(source.value ?? source.textContent);
    button.textContent = "Copied";
  } catch {
    // The clipboard is closed to plain-HTTP pages, so leave the text selected instead.
    if (source.select) source.select();
    else getSelection().selectAllChildren(source);
  }
});

// <button data-busy="Reading…">: for slow work, which a second click would do twice.
for (const button of document.querySelectorAll("button[data-busy]")) {
  const label = button.textContent;
  const show = (busy) => Object.assign(button, { disabled: busy, textContent: busy ? button.dataset.busy : label });
  button.form.addEventListener("submit", () => show(true));
  addEventListener("pageshow", () => show(false));
}

// <div id="…" data-live>: redrawn from this page every 2 s, until it comes back without the mark.
async function refresh() {
  const regions = document.querySelectorAll("[data-live]");
  if (!regions.length) return;
  try {
    const response = document.hidden ? null : await fetch(location.href);
    if (response?.ok && !response.redirected) {
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      for (const region of regions) {
        const next = fresh.getElementById(region.id);
        if (!next?.hasAttribute("data-live")) return location.reload();
        if (next.innerHTML !== region.innerHTML) region.replaceWith(next);
      }
    }
  } catch {
    // The server may be restarting; the next round will tell.
  }
  setTimeout(refresh, 2000);
}
setTimeout(refresh, 2000);

// A table that scrolls sideways must be reachable from the keyboard.
for (const table of document.querySelectorAll(".table")) {
  if (table.scrollWidth > table.clientWidth) table.tabIndex = 0;
}
