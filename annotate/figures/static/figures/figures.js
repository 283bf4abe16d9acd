// Fetches each chart as it nears the screen, and puts it in the page so that it takes the theme.
import { element } from "../web/dom.js";

async function draw(holder) {
  try {
    const response = await fetch(holder.dataset.picture);
    if (!response.ok || response.redirected) throw new Error(response.statusText);
    const text = await response.text();
    const svg = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
    // Text stays legible: past these bounds the chart is centred, or scrolls.
    const width = Number(svg.getAttribute("width"));
    svg.style.minWidth = `${Math.round(width * 0.58)}px`;
    svg.style.maxWidth = `${Math.round(width * (holder.closest(".wide") ? 1.6 : 1.25))}px`;
    // Every drawing numbers its gradients from 0, and ids must not clash on the page.
    for (const node of svg.querySelectorAll("[id]")) {
      const [was, now] = [`url(#${node.id})`, `${holder.parentElement.id}-${node.id}`];
      for (const name of ["fill", "clip-path"]) {
        for (const user of svg.querySelectorAll(`[${name}="${was}"]`)) user.setAttribute(name, `url(#${now})`);
      }
      node.id = now;
    }
    holder.replaceChildren(svg);
    // It scrolls once the window is narrow, and must then be reachable from the keyboard.
    holder.tabIndex = 0;
  } catch {
    const retry = element("button", { type: "button", class: "small" }, "Try again");
    retry.addEventListener("click", () => draw(holder));
    const message = "The chart could not be loaded. Its numbers are in the table below. ";
    holder.replaceChildren(element("p", { class: "notice warning", role: "status" }, message, retry));
  }
  holder.setAttribute("aria-busy", "false");
}

// One at a time: the server draws them in turn anyway, and its other threads stay free for saves.
let queue = Promise.resolve();
const near = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) continue;
    near.unobserve(target);
    queue = queue.then(() => draw(target));
  }
}, { rootMargin: "2400px" });
for (const holder of document.querySelectorAll("[data-picture]")) near.observe(holder);
