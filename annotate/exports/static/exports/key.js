// A key's page on the static site: a pattern's button shows only the triggers that it covers.
const buttons = [...document.querySelectorAll("[data-ranks]")];
const rows = [...document.querySelectorAll("[data-rank]")];
const notice = document.getElementById("narrowed");

function narrowTo(chosen) {
  const ranks = chosen?.dataset.ranks.split(",");
  for (const button of buttons) button.setAttribute("aria-pressed", button === chosen);
  for (const row of rows) row.hidden = ranks ? !ranks.includes(row.dataset.rank) : false;
  notice.hidden = !chosen;
  if (!chosen) return;
  const description = chosen.parentElement.querySelector("bdi").textContent;
  notice.firstElementChild.textContent = `“${description}” covers ${ranks.length} of ${rows.length}.`;
  notice.scrollIntoView({ block: "nearest" });
}

for (const button of buttons) {
  button.addEventListener("click", () => narrowTo(button.getAttribute("aria-pressed") === "true" ? null : button));
}
notice.querySelector("button").addEventListener("click", () => narrowTo(null));
