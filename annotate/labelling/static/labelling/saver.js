// Getting one assignment's work to the server, whatever happens on the way.
//
// Every change is copied to the browser's storage at once, and stays there until the server has it.
// Writes go one at a time, each naming the revision it builds on and signed "tab:edits". When one
// is refused as stale, the signature on the server tells an earlier write of our own, whose reply
// was lost, from another tab's.

import { randomId } from "../web/api.js";
import { copiesOf, Copy } from "../web/copies.js";
import { forget } from "../web/storage.js";
import { call } from "./server.js";
import { isBlank, same, workOf } from "./work.js";

const DELAY_MS = 500;
const RETRY_MS = [1000, 2000, 4000];

/** The newest work on an assignment that a page of this browser left unsaved. */
export function leftUnsaved(sheet) {
  return copiesOf(`draft:${sheet.id}`)[0];
}

export class Stale extends Error {
  constructor(latest) {
    super("This key was changed in another tab or window.");
    this.latest = latest;
  }
}

export class Saver {
  /** Why the last write failed, or null. */
  error = null;
  /** Whether the browser holds a copy of what is unsaved. */
  backedUp = true;
  #copy;
  #tab;
  #edits = 0;
  #saved = 0;
  /** Tab → how many of its edits our work builds on. */
  #lineage = {};
  #queue = Promise.resolve();
  #timer = null;
  #failures = 0;
  #submission = {};

  /** `read()` gives the work as it stands, and `report()` is called when the state changes. */
  constructor(sheet, read, report) {
    Object.assign(this, { sheet, revision: sheet.revision, read, report });
    this.#copy = new Copy(`draft:${sheet.id}`);
    this.#tab = this.#copy.page;
  }

  get unsaved() {
    return this.#saved < this.#edits;
  }

  get touched() {
    return this.#edits > 0;
  }

  /** Hands `load` the work to start from: what an earlier page left unsaved, or the server's. */
  resume(load) {
    const copy = leftUnsaved(this.sheet);
    load(copy?.work ?? workOf(this.sheet));
    if (!copy) return;
    [this.revision, this.#lineage] = [copy.revision, copy.lineage];
    this.changed(0);
    if (this.backedUp) forget(copy.name);
  }

  changed(delay = DELAY_MS) {
    this.#lineage[this.#tab] = ++this.#edits;
    this.#backUp();
    this.#timer ??= setTimeout(() => this.save(), delay);
    this.report();
  }

  /** Never fails: it reports, and tries again later. */
  save(options) {
    clearTimeout(this.#timer);
    this.#timer = null;
    return this.#inTurn(() => this.#saveDraft(options)).catch(() => {});
  }

  /** Resolves to the server's reply, or to null if it has this answer already. */
  submit(fields) {
    return this.#inTurn(async () => {
      const work = this.read();
      const answered = (sheet) => same(sheet.answer, work);
      if (answered(this.sheet)) return this.#saveDraft().then(() => null);
      // The same work is sent under the same id, so that sending it again stores it once.
      if (!same(this.#submission.work, work)) this.#submission = { work, id: randomId() };
      const patterns = work.patterns.filter((pattern) => !isBlank(pattern));
      const body = { ...work, ...fields, patterns, submission_id: this.#submission.id };
      const reply = await this.#write("POST", "submit", body, work, answered);
      this.#savedUpTo(this.#edits);
      return reply;
    });
  }

  skip(fields) {
    return this.#inTurn(async () => {
      await this.#saveDraft();
      return this.#write("POST", "skip", fields, this.read(), () => false);
    });
  }

  /** End a clash with another tab. `adopt`, if given, is handed that tab's work to replace ours. */
  settle(adopt) {
    this.#catchUp(this.error.latest);
    this.error = null;
    // What is submitted from here on follows the other tab's write, so it is no replay.
    this.#submission = {};
    if (!adopt) return this.changed(0);
    adopt(workOf(this.sheet));
    this.#savedUpTo(this.#edits);
    this.report();
  }

  async #saveDraft(options) {
    if (!this.unsaved) return;
    const [edits, work] = [this.#edits, this.read()];
    // Work that is back to the submitted answer leaves no draft.
    const draft = same(this.sheet.answer, work) ? null : work;
    await this.#write("PUT", "draft", { draft }, work, (sheet) => !sheet.draft && same(sheet.answer, work), options);
    this.#savedUpTo(edits);
  }

  async #write(method, action, body, work, needless, options) {
    const path = `assignments/${this.sheet.id}`;
    const writer = `${this.#tab}:${this.#edits}`;
    this.#lineage[this.#tab] = this.#edits;
    for (;;) {
      try {
        const reply = await call(method, `${path}/${action}`, { ...body, revision: this.revision, writer }, options);
        this.revision = reply.revision;
        return reply;
      } catch (error) {
        if (error.status !== 409) throw error;
        const latest = await call("GET", path);
        if (latest.revision === this.revision) throw error;
        const [tab, edits] = latest.writer.split(":");
        const ours = Number(edits) <= this.#lineage[tab];
        if (!ours && !same(workOf(latest), work)) throw new Stale(latest);
        this.#catchUp(latest);
        if (needless(latest)) return null;
      }
    }
  }

  #inTurn(job) {
    const done = this.#queue.then(async () => {
      if (this.error instanceof Stale) throw this.error;
      try {
        const result = await job();
        [this.error, this.#failures] = [null, 0];
        return result;
      } catch (error) {
        if (this.unsaved || error instanceof Stale) this.#failed(error);
        throw error;
      } finally {
        this.report();
      }
    });
    this.#queue = done.catch(() => {});
    return done;
  }

  #failed(error) {
    this.error = error;
    if (error instanceof Stale) return this.#backUp();
    this.#timer ??= setTimeout(() => this.save(), RETRY_MS[this.#failures++] ?? RETRY_MS.at(-1));
  }

  #catchUp(latest) {
    [this.sheet, this.revision] = [latest, latest.revision];
  }

  #savedUpTo(edits) {
    this.#saved = edits;
    if (this.unsaved) this.#backUp();
    else this.#copy.forget();
  }

  #backUp() {
    this.backedUp = this.#copy.keep({ work: this.read(), revision: this.revision, lineage: this.#lineage });
  }
}
