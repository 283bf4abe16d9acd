from django.urls import URLPattern, URLResolver, path
from rest_framework.routers import SimpleRouter

from annotate.runs.api.corpora import Corpora
from annotate.runs.api.jobs import Jobs, Runs, Workers
from annotate.runs.api.probes import Answer, Ask
from annotate.runs.views import corpora, health, jobs, locating, renaming

pages: list[URLPattern | URLResolver] = [
    path("healthz", health.healthz, name="healthz"),
    path("runs/", jobs.runs, name="list"),
    path("runs/new/", jobs.new, name="new"),
    path("runs/<int:run_id>/", jobs.run, name="detail"),
    path("jobs/new/<slug:kind>/", jobs.new, name="queue-job"),
    path("jobs/<int:job_id>/", jobs.job, name="job"),
    path("jobs/<int:job_id>/rename/", renaming.job, name="rename-job"),
    path("jobs/<int:job_id>/model/", locating.model, name="local-model"),
    path("jobs/<int:job_id>/<slug:action>/", jobs.act, name="job-action"),
    path("queue/", jobs.queue, name="queue"),
    path("corpora/", corpora.listing, name="corpora"),
    path("corpora/new/", corpora.new, name="new-corpus"),
    path("corpora/<int:corpus_id>/", corpora.detail, name="corpus"),
    path("corpora/<int:corpus_id>/archive/", corpora.archive, name="archive-corpus"),
    path("corpora/<int:corpus_id>/rename/", renaming.corpus, name="rename-corpus"),
]

_router = SimpleRouter()
_router.register("corpora", Corpora, "corpus")
_router.register("jobs", Jobs, "job")
_router.register("runs", Runs, "run")
api: list[URLPattern | URLResolver] = [
    *_router.urls,
    path("workers/", Workers.as_view(), name="workers"),
    path("jobs/<int:job_id>/probes/", Ask.as_view(), name="ask"),
    path("probes/<int:probe_id>/", Answer.as_view(), name="probe"),
]
