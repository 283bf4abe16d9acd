// Work that an outage left in this browser alone. A page with an element #unsent links to it.

import { copiesOf } from "../web/copies.js";
import { element } from "../web/dom.js";
import { forget } from "../web/storage.js";
import { notify } from "./notices.js";
import { call } from "./server.js";
import { summary } from "./versions.js";
import { same, workOf } from "./work.js";

/** `open` is the id of the assignment on view, if one is. */
export async function offerUnsent(open) {
  const offers = [];
  for (const { name, work } of copiesOf("draft")) {
    const [, id] = name.split(":");
    // It may be someone else's who shares this browser, and then the server does not know it.
    const sheet = id !== open && (await call("GET", `assignments/${id}`).catch(() => null));
    if (!sheet) continue;
    const link = element("a", { href: `/label/${sheet.study.id}/${id}/` }, "Open that key");
    if (same(workOf(sheet), work)) forget(name);
    else offers.push(element("p", {}, "This browser holds work that never reached the server: ", summary(work), ". ", link));
  }
  notify("unsent", ...offers);
}

if (!document.getElementById("screen")) offerUnsent();
