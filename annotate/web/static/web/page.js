// Small behaviours that any page can ask for with a data attribute.

// The second half of a double click would act twice, or on whatever the first has brought up.
// <button data-repeats> is meant to be clicked in quick succession.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button:not([data-repeats]), a.button:not(.pages a)")) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}, { capture: true });

// A form is posted once. <form data-confirm="Are you sure?"> asks first, and
// <button data-busy="Reading…"> says that slow work has begun.
const SLIP_MS = 2000;
const posted = new Map();
addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (event.defaultPrevented) return;
  const earlier = posted.get(form);
  // Later it may be meant, as after the browser's Stop.
  const again = earlier && "This has been sent, and may still be under way. Send it a second time?";
  const question = again ?? submitter?.dataset.confirm ?? form.dataset.confirm;
  if (Date.now() - earlier?.at < SLIP_MS || (question && !confirm(question))) return event.preventDefault();
  if (form.getAttribute("method") !== "post") return;
  posted.set(form, { at: Date.now(), submitter, label: earlier?.label ?? submitter?.textContent });
  if (submitter?.dataset.busy) submitter.textContent = submitter.dataset.busy;
});
addEventListener("pageshow", (event) => {
  if (!event.persisted) return;
  for (const { submitter, label } of posted.values()) if (submitter?.dataset.busy) submitter.textContent = label;
  posted.clear();
});

// <div data-made="/people/">: a POST made what this page shows, so a reload goes there instead.
const made = document.querySelector("[data-made]");
if (made) history.replaceState(null, "", made.dataset.made);

// <button type="button" data-back hidden>: Back also brings back what was typed.
for (const button of document.querySelectorAll("[data-back]")) {
  button.hidden = history.length < 2;
  button.addEventListener("click", () => history.back());
}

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
