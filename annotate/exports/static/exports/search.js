// The static site's list of keys. A page opened from a folder can load only plain scripts, so the data come as those.
const AT_ONCE = 30;
const form = document.getElementById("filters");
const [count, found, more] = ["count", "found", "more"].map((id) => document.getElementById(id));
const categoryNames = found.dataset.categories.split(",");
const asked = new URLSearchParams(location.search);
let waiting = [];
let prefixes = "not asked for";

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// The triggers are most of the data, so they come with the first search.
function loadPrefixes() {
  prefixes = "loading";
  const script = Object.assign(document.createElement("script"), { src: "assets/prefixes.js" });
  for (const outcome of ["load", "error"]) {
    script.addEventListener(outcome, () => {
      prefixes = outcome;
      search();
    });
  }
  document.head.append(script);
}

function search() {
  const wanted = Object.fromEntries(new FormData(form));
  const text = wanted.q.trim();
  if (text && prefixes === "not asked for") loadPrefixes();
  const phrase = text && new RegExp(text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+"), "iu");
  const raters = asked.getAll("labelled_by");
  waiting = [];
  window.keyloreKeys.forEach((key, place) => {
    const summary = key[wanted.answers];
    const fits =
      (key.excluded ? "excluded" : key.decoy) === (wanted.decoy ?? "") &&
      ["source", "layer"].every((name) => !wanted[name] || String(key[name]) === wanted[name]) &&
      (!wanted.category || summary?.shares[wanted.category]) &&
      (!wanted.expert || key.expert === wanted.expert) &&
      (!wanted.flagged || summary?.flagged) &&
      (!wanted.labelled_by || raters.every((rater) => summary?.raters.includes(rater)));
    if (!fits) return;
    const hits = (phrase && window.keylorePrefixes?.[place].filter((prefix) => phrase.test(prefix))) || [];
    const named = [key.name.toLowerCase(), `${key.layer}:${key.index}`].includes(text.toLowerCase());
    const described = Boolean(phrase) && key.notes.some(([note]) => phrase.test(note));
    const order = [named, summary?.shares[wanted.category] ?? 0, described, hits.length];
    if (!phrase || named || described || hits.length) waiting.push({ key, summary, hits, phrase, order, models: wanted.answers === "models" });
  });
  waiting.sort((a, b) => a.order.map((value, place) => b.order[place] - value).find(Boolean) ?? 0);
  const unit = wanted.decoy && wanted.decoy !== "excluded" ? "decoy" : form.dataset.unit;
  const state = { loading: " Searching the triggers…", error: " The triggers could not be loaded, so they were not searched." };
  count.textContent = `${waiting.length.toLocaleString("en")} ${unit}${waiting.length === 1 ? "" : "s"}.${(text && state[prefixes]) || ""}`;
  found.replaceChildren();
  showMore();
}

function marked(text, phrase, lead = Infinity) {
  const match = phrase && phrase.exec(text);
  if (!match) return [text];
  const [before, after] = [text.slice(0, match.index), text.slice(match.index + match[0].length)];
  const cut = (part, length, start) => (part.length > length ? (start ? `…${part.slice(-length)}` : `${part.slice(0, length)}…`) : part);
  return [cut(before, lead, true), element("mark", "", match[0]), cut(after, lead, false)];
}

function entry({ key, summary, hits, phrase, models }) {
  const card = document.getElementById("entry").content.cloneNode(true);
  const part = (selector) => card.querySelector(selector);
  Object.assign(part("a"), { href: `keys/${key.name}.html`, textContent: key.title });
  part(".about").textContent = [key.sourceName, key.expert].filter(Boolean).join(", ");
  const percents = [];
  Object.entries(summary?.shares ?? {}).forEach(([category, share], place) => {
    if (!share) return;
    part(".shares").appendChild(element("span", category)).style.flexGrow = share;
    percents.push(`${summary.percents[category]} ${categoryNames[place]}`);
  });
  const whose = models && percents.length ? "Model-labelled: " : "";
  part(".percents").textContent = summary ? whose + percents.join(", ") : `No answer ${models ? "from a model" : "that counts"}`;
  part(".example").append(element("q", "", ...marked(hits[0] ?? key.example, hits.length && phrase, 100)));
  if (hits.length) part(".example").append(" ", element("span", "help", `${hits.length} trigger${hits.length > 1 ? "s match" : " matches"}`));
  for (const [note, kind, byModel] of key.notes) {
    const words = element("span", "", element("bdi", "", ...marked(note, phrase)), " ", element("span", "help", kind));
    if (byModel) words.append(" ", element("span", "badge info", "Model-labelled"));
    part("ul").append(element("li", "", kind && element("span", `sign ${kind}`), words));
  }
  return card;
}

function showMore() {
  found.append(...waiting.splice(0, AT_ONCE).map(entry));
  more.hidden = !waiting.length;
}

function changed() {
  const query = new URLSearchParams([...new FormData(form)].filter(([name, value]) => value && name !== "labelled_by"));
  if (form.elements.labelled_by?.checked) for (const rater of asked.getAll("labelled_by")) query.append("labelled_by", rater);
  search();
  history.replaceState(null, "", `?${query}`);
}

// Only the report's links ask for these.
const rare = {
  expert: `Of ${asked.get("expert")}`,
  flagged: "With a pattern from under 3 documents",
  labelled_by: `Answered by ${asked.getAll("labelled_by").join(" and ")}`,
};
for (const [name, value] of new Map(asked)) {
  if (Object.hasOwn(rare, name)) {
    const box = Object.assign(document.createElement("input"), { type: "checkbox", name, value, checked: true });
    form.append(element("label", "check", box, ` ${rare[name]}`));
    continue;
  }
  const control = form.elements.namedItem(name);
  const offered = control?.options ? [...control.options].some((option) => option.value === value) : name === "q";
  if (offered) control.value = value;
}
form.hidden = false;
form.addEventListener("input", changed);
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", showMore);
search();
