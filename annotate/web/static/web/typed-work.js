// A form whose contents outlive its page. Its template has an element #restored for the notice.

import { Copy, copiesOf } from "./copies.js";
import { element } from "./dom.js";
import { forget } from "./storage.js";

const equal = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** Forget the copies of `subject` that say `work`, and return the others. */
export function copiesBeyond(subject, work) {
  for (const copy of copiesOf(subject)) if (equal(copy.work, work)) forget(copy.name);
  return copiesOf(subject);
}

export class TypedWork {
  #backedUp = true;

  /**
   * `read()` gives the form's contents, and `write(work)` sets them. `stored` is what the server has,
   * and `base` changes whenever that does. `moved` is what to say when it has since the work was typed.
   */
  constructor(subject, { read, write, stored = read(), base = null, moved = "" }) {
    Object.assign(this, { read, write, stored, base, copy: new Copy(subject) });
    const [earlier] = copiesBeyond(subject, read());
    // A form that comes back from a preview or a refusal already holds the latest work.
    if (!equal(read(), stored)) this.changed();
    else if (earlier) this.#restore(earlier, equal(earlier.base, base) ? "" : moved);
    addEventListener("beforeunload", (event) => this.#backedUp || event.preventDefault());
    // The Back button can bring back a page as it was before its save.
    addEventListener("pageshow", (event) => event.persisted && location.replace(location.href));
  }

  changed() {
    const work = this.read();
    if (equal(work, this.stored)) this.saved();
    else this.#backedUp = this.copy.keep({ work, base: this.base });
  }

  saved() {
    this.copy.forget();
    this.#backedUp = true;
  }

  #restore({ name, work, at }, remark) {
    const when = new Date(at).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
    this.#show(work, `This is what you typed on ${when}, and have not saved. ${remark}`);
    if (this.#backedUp) forget(name);
  }

  #show(work, text) {
    this.write(work);
    this.changed();
    this.#offer(text, "Discard it", () => {
      const discarded = this.read();
      this.write(this.stored);
      this.changed();
      this.#offer("Your changes are discarded.", "Bring them back", () => this.#show(discarded, "Your unsaved changes are back."));
    });
  }

  #offer(text, label, act) {
    const button = element("button", { type: "button", class: "small" }, label);
    button.addEventListener("click", act);
    const notice = document.getElementById("restored");
    notice.replaceChildren(text, " ", button);
    notice.hidden = false;
  }
}
