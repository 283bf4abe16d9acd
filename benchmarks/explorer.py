"""The explorer's pages and probes with all of GPT-2's keys mined, through a real server."""

import shutil
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.contrib.auth import get_user_model

from benchmarks import harness
from benchmarks.analyses import MODEL, PROMPT, timed
from mining.models.spec import ModelSpec
from mining.work import Request
from tests.support.processes import Client, Installation
from tests.support.unblinding import see_everything

PAGES = {
    "browse": "",
    "last_page": "?page=1475",
    "by_layer": "?layer=9",
    "ordered": "?order=active",
    "rare_text": "?text=lobster",
    "common_text": "?text=the",
    "promoted_token": "?promotes=France",
    "description": "?description=test&kind=shallow",
    "disputed": "?labels=disputed",
    "key": "9/652/",
}
KEY = {"layer": 9, "index": 652}
PROBES = {
    "key_on_text": KEY | {"text": PROMPT},
    "value_tokens": KEY,
    "prompt_layers": {"text": PROMPT, "count": 3},
    "scale_key": KEY | {"text": PROMPT},
}


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--store", type=Path, help="an all-key GPT-2 run in Keylore's file store")
    parser.add_argument("--values", type=Path, help="that run's values analysis")
    parser.add_argument("--pages-only", action="store_true", help="leave out the probes")
    args = parser.parse_args()
    model = ModelSpec(MODEL, device="cpu")
    with harness.installation() as home:
        store, values = home / "run.store", args.values or home / "values.json"
        if args.store:
            shutil.copy(args.store, store)
        else:
            corpus = (str(harness.data_file(args, "wikitext/wiki.valid.raw")),)
            limit = {"max_sentences": 50 if args.quick else 2000}
            timed(Request("mine", model, {"keys_per_layer": "all"}, corpus, limit), store)
        if not args.values:
            timed(Request("values", model, triggers=store), values)
        run, figures = fill(store, values)
        with Installation(home / "lab", KEYLORE_HOME=home) as lab:
            del lab.environment["OMP_NUM_THREADS"]
            lab.serve(*(["--no-worker"] if args.pages_only else []))
            reader = lab.invite("reader", "researcher")
            see_everything(get_user_model().objects.get(username="reader"))
            figures["page_ms"] = {
                name: times(read, reader, f"/runs/{run}/keys/{rest}")
                for name, rest in PAGES.items()
            }
            if not args.pages_only:
                figures["probe_ms"] = {name: times(ask, reader, run, name) for name in PROBES}
    harness.report(figures, args.json)


def fill(store: Path, values: Path) -> tuple[int, dict[str, Any]]:
    """Add the run, its values analysis, and a study of 10 keys a layer with made-up answers."""
    from annotate.runs.models import Job, Run
    from annotate.runs.results import import_analysis, kept
    from tests.support import factories, studies

    with kept("mine", store) as result:
        result.save_on(Job(kind="mine", model=MODEL, revision=result.header["revision"]))
    import_analysis(values)
    run, raters = Run.objects.get(), [factories.user("first"), factories.user("second")]
    for task in studies.key_tasks(studies.study(run)):
        for size, rater in enumerate(raters, 3):
            studies.submit(task, rater, studies.pattern(ranks=range(size)))
    return run.pk, {"keys": run.header["key_count"], "prefixes": run.header["prefixes"]}


def read(client: Client, address: str) -> None:
    page = client.get(address)
    if page.status_code != 200 or "<tbody>" not in page.text:
        raise RuntimeError(f"{address} shows no key.")


def ask(client: Client, run: int, name: str) -> None:
    probe = client.call("POST", f"jobs/{run}/probes/", name=name, arguments=PROBES[name])
    while probe["state"] in ("queued", "running"):
        probe = client.call("GET", f"probes/{probe['id']}/")
    if probe["state"] != "done":
        raise RuntimeError(probe["error"])


def times(function: Callable[..., None], *arguments: Any) -> dict[str, float]:
    """The first call, which may fill a cache or load the model, and the median of seven more."""
    taken = []
    for _ in range(8):
        start = time.perf_counter()
        function(*arguments)
        taken.append(1000 * (time.perf_counter() - start))
    return {"first": taken[0], "median": statistics.median(taken[1:])}


if __name__ == "__main__":
    main()
