"""How long a report takes for 1,600 keys × 3 annotators, and for ten times as many.

Each figure is a whole request, from the address to the finished page or JSON: the first time, with
nothing kept, and opened again. The target for that is 0.5 s at the larger size.
The two sizes take turns, so that their ratio is from one run.
"""

import time
from pathlib import Path
from typing import Any

from benchmarks import harness

_REQUESTS = {
    "report_page": "/studies/{}/report/",
    "report_api": "/api/v1/studies/{}/report/",
    "agreement_page": "/studies/{}/report/agreement/",
    "sensitivity_page": "/studies/{}/report/sensitivity/",
    "keys_page": "/studies/{}/report/keys/?layer=3&category=semantic",
    "paper_page": "/studies/{}/report/paper/",
}


def measure(keys: int, repeats: int) -> dict[str, Any]:
    from django.core.cache import caches
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    import annotate.wsgi  # noqa: F401 (it sets the garbage collector up as the server has it)
    from annotate.accounts.models import User
    from annotate.studies.blinding import unblind
    from annotate.studies.models import Study
    from benchmarks.synthetic import build_study

    studies = [
        Study.objects.filter(name=f"Synthetic study of {size:,} keys").first()
        or build_study(size, 3, decoys=32)
        for size in (keys, 10 * keys)
    ]
    client = Client(headers={"host": "localhost"})
    reader, _ = User.objects.get_or_create(username="reader", role="researcher")
    unblind(reader, studies)
    client.force_login(reader, backend="django.contrib.auth.backends.ModelBackend")

    queries = {}

    def fetch(address: str) -> float:
        start = time.perf_counter()
        with CaptureQueriesContext(connection) as made:
            response = client.get(address)
        assert response.status_code == 200, (address, response.status_code)
        queries[address] = len(made)
        return time.perf_counter() - start

    def first(address: str) -> float:
        caches["reports"].clear()
        return fetch(address)

    figures: dict[str, Any] = {"keys": keys, "annotators": 3}
    for name, route in _REQUESTS.items():
        small, large = (route.format(study.pk) for study in studies)
        fetch(small)  # The first visit loads templates.
        pairs = [(first(small), first(large)) for _ in range(repeats)]
        figures[name] = {
            "seconds": harness.spread([pair[0] for pair in pairs]),
            "seconds_at_ten_times": harness.spread([pair[1] for pair in pairs]),
            "growth": harness.spread([slow / fast for fast, slow in pairs]),
            "queries": queries[small],
            "queries_at_ten_times": queries[large],
            "again_at_ten_times": harness.spread([fetch(large) for _ in range(5)]),
        }
    return figures


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--database-url", default="", help="an empty PostgreSQL database")
    parser.add_argument("--home", type=Path, help="a folder that keeps the studies for next time")
    parser.add_argument("--repeats", type=int, default=3, help="of each first opening")
    args = parser.parse_args()
    with harness.installation(args.database_url, args.home):
        figures = measure(16, 2) if args.quick else measure(1600, args.repeats)
    harness.report(figures, args.json)


if __name__ == "__main__":
    main()
